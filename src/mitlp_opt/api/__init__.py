"""The library's calls: from an instance to a result."""
