"""Studies, learning, evaluation and baselines."""
