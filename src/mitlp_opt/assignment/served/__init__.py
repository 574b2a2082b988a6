"""Assignment when values depend on who else a site serves."""
