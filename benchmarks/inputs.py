"""The suites' inputs. Each is returned as a function, so that only a run that is due makes it."""

import csv
import re
from pathlib import Path

from benchmarks.bench import Bench, PreparationFailed


def city(bench: Bench, preset: str, seed: int = 0):
    """The instance file of a generated city, which is kept for later runs."""

    def make() -> str:
        path = bench.cities / (f"{preset}-{seed}" if seed else preset) / "instance.json"
        if not path.exists():
            bench.prepare("ours.generate", preset=preset, folder=str(path.parent), seed=seed)
        return str(path)

    return make


def variant(bench: Bench, name: str, source, **changes):
    """The instance that `source` gives, with changes as in `jobs.variants`."""

    def make() -> str:
        path = str(bench.cities / name / "instance.json")
        bench.prepare("variants.write", path=source(), target=path, **changes)
        return path

    return make


def relocated_city(bench: Bench, preset: str, is_prepared: bool):
    """Another instance file for a generated city. It is prepared by each use of the command."""
    name = f"{preset}-{'prepared' if is_prepared else 'plain'}"
    return variant(bench, name, city(bench, preset), prepare=is_prepared)


def reading_time(bench: Bench, preset: str):
    """R, measured anew by each use of the command."""

    def measure() -> dict:
        record = bench.prepare("reading.read_parquet", path=city(bench, preset)())
        return {"R": record["read_seconds"]}

    return measure


def matrix(bench: Bench, name: str, job: str, **arguments):
    """A file of ready arrays, which `job` of `jobs.matrices` writes."""

    def make() -> str:
        path = str(bench.results / "matrices" / f"{name}.npz")
        bench.prepare(f"matrices.{job}", target=path, **arguments)
        return path

    return make


def published_matrices(bench: Bench, files: dict[str, str]):
    """The files of ready arrays for published problems, by name."""

    def make() -> dict[str, str]:
        folder = bench.results / "matrices"
        bench.prepare("matrices.published", paths=files, folder=str(folder))
        return {name: str(folder / f"{name}.npz") for name in files}

    return make


def data_file(bench: Bench, name: str) -> Path:
    path = bench.data / name
    if not path.exists():
        raise PreparationFailed(f"{path} is missing. Point --data or MITLP_DATA at the data.")
    return path


def orlib_optima(bench: Bench, family: str) -> dict[tuple[str, int | None], float]:
    """The published cost by file name and, for capa to capc, capacity."""
    listing = data_file(bench, f"orlib/{family}/{family}opt.txt").read_text()
    optima, name = {}, ""
    row = rf"^({family}\w+)? +([\d.]+)(?: +\(capacity (\d+)\))?\s*$"
    for first, cost, capacity in re.findall(row, listing, re.MULTILINE):
        name = first or name
        optima[name, int(capacity) if capacity else None] = float(cost)
    return optima


def tsplib_optima(bench: Bench) -> dict[tuple[str, int], float]:
    with data_file(bench, "tsplib/optima.csv").open() as file:
        return {(it["instance"], int(it["p"])): float(it["value"]) for it in csv.DictReader(file)}
