"""A fitted intensity of facilities, and the sites that cover the most of it."""
