"""The curve over k, explanations and alternatives."""
