"""A result as a page, a picture or a geographic layer."""
