"""The methods that choose sites."""
