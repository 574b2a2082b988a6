"""Choosing sites, their bays and their customers when only so many can be present at once."""
