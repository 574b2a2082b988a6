"""Fitting the weights to where facilities stand."""
