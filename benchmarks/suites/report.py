"""The size of the HTML report, and how long it takes to write and to draw."""

from benchmarks import inputs
from benchmarks.bench import US, Bench
from benchmarks.cells import NOTHING, figure, seconds, table, verdict, within

_MEGABYTES, _SECONDS = 15, 5  # the target for New York
_TIMES = {
    "Writing": "html_seconds",
    "First draw": "draw_seconds",
    "Selecting a site": "select_seconds",
    "Whole network": "whole_seconds",
    "Writing the PNG": "png_seconds",
}


def size_and_draw_time(bench: Bench) -> str:
    rows = []
    for name in ["small"] if bench.quick else ["foursquare", "taxi", "beijing-crowded"]:
        has_target = name in ("foursquare", "taxi")
        if has_target:
            path = str(inputs.data_file(bench, f"new-york/{name}.json"))
        else:
            path = inputs.city(bench, name)
        run = bench.run(
            f"{name} report", US, "report.write_and_draw", 600, path=path, time_limit=60, gap=0.02
        )
        is_met = within(run, megabytes=_MEGABYTES, draw_seconds=_SECONDS)
        rows.append(
            [
                name if has_target else f"{name} (synthetic)",
                *(f"{run[key]:,}" if key in run else NOTHING for key in ("sites", "served")),
                figure(run.get("megabytes"), "MB"),
                *(seconds(run, key) for key in _TIMES.values()),
                verdict(is_met, run) if has_target else NOTHING,
            ]
        )
    target = f"{_MEGABYTES} MB, {_SECONDS} s"
    return table(["Instance", "Sites", "Served", "Size", *_TIMES, target], rows)
