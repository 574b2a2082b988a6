"""The problem in numbers, and the one scorer."""
