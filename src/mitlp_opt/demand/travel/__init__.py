"""The demand model of the goals: a pair is valued by the travel from customer to site."""
