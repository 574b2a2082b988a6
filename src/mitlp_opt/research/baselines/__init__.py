"""Other ways to predict where facilities open."""
