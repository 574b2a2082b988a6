"""The audit of an instance: what was loaded, what was lost, and what a plan can serve."""
