"""Questions about a plan that take several solves of one prepared problem."""
