"""Seeded synthetic cities."""
