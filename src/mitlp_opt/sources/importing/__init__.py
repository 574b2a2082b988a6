"""Maps, tables and logs as an instance."""
