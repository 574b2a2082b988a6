"""Fitting the model's weights to real facilities."""
