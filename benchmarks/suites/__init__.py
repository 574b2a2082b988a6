"""A suite is a function that asks a `Bench` for its runs and returns their table."""

from benchmarks.suites import (
    cities,
    covering,
    crowded,
    importing,
    limits,
    new_york,
    published,
    report,
    served,
    shapes,
)

SUITES = {
    "startup": limits.startup,
    "generator": cities.generator,
    "exact": cities.exact,
    "crowded-city": cities.crowded_city,
    "crowded-mip": crowded.against_plain_mip,
    "shapes": shapes.against_highs,
    "spopt": crowded.against_spopt,
    "orlib": published.proved_optima,
    "near-optima": published.near_optima,
    "center": covering.centers,
    "covering": covering.covers,
    "new-york": new_york.solve_and_compare,
    "spacing": new_york.spaced,
    "report": report.size_and_draw_time,
    "importing": importing.match_traces,
    "served": served.prove_and_bound,
    "time-limit": limits.time_limit,
    "forest": cities.forest,
    "growth": cities.growth,
}
