"""Seeded synthetic instances."""
