"""A country's raster of people, gathered in squares of 1 km."""

from functools import partial

from benchmarks.bench import US, Bench
from benchmarks.cells import figure, memory, percent, seconds, table, verdict, within

_SECONDS, _GIGABYTES = 30, 2


def gather_cells(bench: Bench) -> str:
    side, rows = 1000 if bench.quick else 10_000, []
    for grid in ("degrees", "Mollweide"):
        path = partial(_raster, bench, grid, side)
        run = bench.run(f"raster {grid} {side}", US, "raster.gather", 300, path=path, cell=1000)
        is_met = within(run, seconds=_SECONDS, gigabytes=_GIGABYTES, lost=1e-9)
        rows.append(
            [
                *(grid, f"{side**2:,}", figure(run.get("squares")), percent(run.get("lost"))),
                *(seconds(run), seconds(run, "cpu_seconds"), memory(run)),
                *(f"{_SECONDS} s, {_GIGABYTES} GB", verdict(is_met, run)),
            ]
        )
    header = ["Grid", "Cells", "Squares", "People lost", "Time", "CPU time", "Memory", "Target", ""]
    return table(header, rows)


def _raster(bench: Bench, grid: str, side: int) -> str:
    path = bench.cities / "rasters" / f"{grid}-{side}.tif"
    if not path.exists():
        bench.prepare("raster.write", path=str(path), grid=grid, side=side)
    return str(path)
