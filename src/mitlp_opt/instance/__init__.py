"""The validated input: a city or a table of values, with its settings."""
