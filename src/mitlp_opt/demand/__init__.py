"""What a pair of site and customer is like, and the models that value it."""
