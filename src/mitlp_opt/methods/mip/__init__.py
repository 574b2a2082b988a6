"""The plain mixed-integer program, on an outside solver."""
