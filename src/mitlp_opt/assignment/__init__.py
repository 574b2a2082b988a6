"""Who is served where, once the sites are known."""
