"""Choose k capacity-limited sites on a road network, with proved bounds."""
