"""Assignment and search when the peers are those whom a site serves."""
