"""How well each method predicts where facilities stand."""
