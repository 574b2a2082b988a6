"""Studies: grids of runs, each held against the best bound of its case."""
