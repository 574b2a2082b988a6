"""Demand under bays: whole people, each with a time at which they would come to a site."""
