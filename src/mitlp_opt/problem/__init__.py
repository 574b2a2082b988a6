"""What every method is given, its constraints and the scorer. Nothing here knows of roads."""
