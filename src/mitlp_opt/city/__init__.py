"""The road network, trips along it, and routing."""
