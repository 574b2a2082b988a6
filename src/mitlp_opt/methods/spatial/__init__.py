"""The search by position, for straight lines with very many candidates."""
