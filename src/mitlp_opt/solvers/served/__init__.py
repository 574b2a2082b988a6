"""`exact` and `local-search` with served peers."""
