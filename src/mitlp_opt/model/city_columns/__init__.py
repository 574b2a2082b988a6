"""A city's utilities, computed one site at a time."""
