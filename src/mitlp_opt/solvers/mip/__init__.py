"""The plain mixed-integer program over every site and pair, for any solver that PuLP drives."""
