"""NetClus: greedy coverage of trips."""
