"""Files as typed columns, and back."""
