"""What runs inside the measured processes. A job is a function of a `Log` and JSON values."""
