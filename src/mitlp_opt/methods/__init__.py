"""The ways to choose sites and assign customers."""
