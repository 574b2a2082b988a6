"""The one branch-and-bound tree, for any relaxation that bounds a choice of sites."""
