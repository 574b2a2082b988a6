"""Market share: the perspective relaxation on the shared tree."""
