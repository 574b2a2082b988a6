"""Who is within reach of which sites: `center`, `fewest`, and coverage without capacities."""
