"""Lagrangian branch and bound."""
