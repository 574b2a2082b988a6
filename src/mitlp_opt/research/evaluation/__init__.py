"""Held-out tests of predictions."""
