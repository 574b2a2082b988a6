"""Assigning customers to sites that are already chosen."""
