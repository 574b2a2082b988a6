"""Whole customers, and sites with a least load."""
