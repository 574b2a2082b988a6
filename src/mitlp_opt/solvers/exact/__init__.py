"""The exact method: Lagrangian bound, local search, branching and a MIP on the rest."""
