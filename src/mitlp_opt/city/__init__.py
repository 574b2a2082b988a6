"""Roads and trips as arrays."""
