"""The instance: its schema, settings, loading and published formats."""
