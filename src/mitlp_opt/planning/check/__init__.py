"""The audit of an instance."""
