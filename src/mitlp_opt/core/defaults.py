"""Names and defaults that the command shows in its help, so nothing heavy is imported here."""

PROVING_METHODS = ("exact", "mip")
TIMED_METHODS = (*PROVING_METHODS, "local-search")
FOREST_METHODS = ("forest", "forest-exact")
METHODS = (*TIMED_METHODS, "kmedoids", *FOREST_METHODS, "netclus", "netclus-clustered")

TIME_LIMIT = 60.0
GAP = 1e-6
RESULT_FORMAT = 1
