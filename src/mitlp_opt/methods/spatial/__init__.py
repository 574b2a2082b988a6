"""The search by position, for straight lines with very many candidates.

`method` is the way in, and `search` has the order of the steps. The words are the same throughout:

- A customer's *price* is their Lagrange multiplier, for each person. Their *cap* is what they cost
  with no new site. A *limit* is a lower ceiling on their price, so that fewer pairs are listed.
- A site's *worth* is what the prices exceed the costs by, over all its customers.
- The *rent* is the multiplier of "open k sites", and a site's *slack* is the rent less its worth.
- A site's *share* is how far it is open in the linear relaxation.
"""
