"""Shrinks each heuristic's worst generated case into instances/worst-METHOD.json.

    python studies/shrink.py FOLDER [METHOD]...

FOLDER holds a finished run of studies/full.json. Rows of the tables are deleted, and k and the
capacity lowered, for as long as nine tenths of the proved gap remain. A case that stays large may
give up more, down to half.
"""

import json
import random
import runpy
import sys
from itertools import pairwise
from pathlib import Path

import pandas as pd

import mitlp_opt as mo
from mitlp_opt.problem.problem import relative_gap

HERE = Path(__file__).parent
INSTANCES = HERE.parent / "instances"
METHODS = ("local-search", "kmedoids", "forest", "forest-exact")
TABLES = ("nodes", "roads", "sites", "trips", "friends", "checkins", "facilities")
KEPT_SHARES = (0.9, 0.7, 0.5)
FEW_CUSTOMERS = 60
PATIENCE = 60  # random cuts that may fail in a row
LEAST_LOSS = 0.25  # so that the gap cannot be kept up by an optimum that shrinks to nothing


def worst_row(rows: pd.DataFrame, method: str) -> pd.Series:
    """Among generated cases with the default model, which `mip` can check too."""
    default = (rows["peers"] == "passing") & (rows["service_reward"] == 1)
    rows = rows[default & rows["synthetic"].eq(True) & (rows["method"] == method)]
    return rows.loc[rows["gap"].idxmax()]


def document_of(row: pd.Series) -> dict:
    grid = json.loads((HERE / "full.json").read_text())["grids"][row["grid"]]
    (source,) = (each for each in grid["instances"] if each["name"] == row["instance"])
    settings = source["generate"] | {"capacity": int(row["capacity"])}
    city = mo.generate(seed=int(row["seed"]), **settings)
    tables = {name: table.to_pylist() for name, table in city.tables.items()}
    for name in ("checkins", "facilities"):
        tables.setdefault(name, [])
    query = {"category": row["category"], "k": int(row["k"])}
    return {"crs": "planar", "query": query, "friends": [], **tables}


def tidied(document: dict) -> dict:
    """Without the rows that refer to nobody, and the nodes that nothing refers to."""
    people = {trip["customer"] for trip in document["trips"]}
    nodes = {road[end] for road in document["roads"] for end in ("from", "to")}
    nodes |= {site["node"] for site in document["sites"]}
    return document | {
        "nodes": [node for node in document["nodes"] if node["id"] in nodes],
        "friends": [it for it in document["friends"] if {it["a"], it["b"]} <= people],
        "checkins": [it for it in document["checkins"] if it["customer"] in people],
    }


def objectives(document: dict, method: str) -> tuple[float, float] | None:
    """The method's and the optimum, if that is proved."""
    frames = {name: pd.DataFrame(document[name]) for name in TABLES if document[name]}
    if not (document["sites"] and document["trips"]):
        return None
    try:
        instance = mo.Instance(**frames, crs="planar", query=document["query"], threads=1)
        best = mo.solve(instance, time_limit=5, threads=1)
    except mo.InputError:
        return None
    if best.status != "optimal":
        return None
    return mo.solve(instance, method=method, threads=1).objective, best.objective


def some(rows: list[dict], share: float, rng: random.Random) -> list[dict]:
    return [rows[i] for i in sorted(rng.sample(range(len(rows)), int(share * len(rows))))]


class Shrinker:
    def __init__(self, document: dict, method: str) -> None:
        self.document, self.method = document, method
        self.found, self.best = objectives(document, method)
        self.gap = self.least_gap = relative_gap(self.found, self.best)
        self.least_loss = min(LEAST_LOSS, (self.best - self.found) / 2)

    def shrink(self) -> None:
        for share in KEPT_SHARES:
            self.least_gap = share * self.gap
            self.cut()
            if len(self.document["trips"]) <= FEW_CUSTOMERS:
                break

    def cut(self) -> None:
        for name in ("checkins", "friends", "facilities"):
            self.attempt(**{name: []})
        self.thin_out()
        for name in ("trips", "sites", "checkins", "friends", "facilities", "roads"):
            self.delete_rows(name, 64 if name in ("trips", "sites") else 16)
        self.lower_sizes()

    def thin_out(self) -> None:
        """Drop sites or customers at random. The capacity follows, since the load makes the gap."""
        rng, failures = random.Random(0), 0
        while failures < PATIENCE:
            sites, trips, query = (self.document[key] for key in ("sites", "trips", "query"))
            share, k, capacity = rng.uniform(0.4, 0.9), query["k"], sites[0]["capacity"]
            if rng.random() < 0.4:
                changes = {"sites": some(sites, share, rng)}
            else:
                fewer = max(1, k - rng.choice((0, 0, 1)))
                room = {"capacity": max(1, round(capacity * share * k / fewer))}
                changes = {
                    "trips": some(trips, share, rng),
                    "sites": [site | room for site in sites],
                    "query": query | {"k": fewer},
                }
            failures = 0 if self.attempt(**changes) else failures + 1

    def attempt(self, **changes) -> bool:
        document = tidied(self.document | changes)
        if (pair := objectives(document, self.method)) is None:
            return False
        if relative_gap(*pair) < self.least_gap or pair[1] - pair[0] < self.least_loss:
            return False
        self.document, (self.found, self.best) = document, pair
        return True

    def lower_sizes(self) -> None:
        while (k := self.document["query"]["k"]) > 1:
            if not self.attempt(query=self.document["query"] | {"k": k - 1}):
                break
        while (capacity := self.document["sites"][0]["capacity"]) > 1:
            lower = {"capacity": capacity * 2 // 3}
            if not self.attempt(sites=[site | lower for site in self.document["sites"]]):
                break

    def delete_rows(self, name: str, most_pieces: int) -> None:
        pieces = 1
        while pieces <= most_pieces and (free := self.deletable(name)):
            size = -(-len(free) // pieces)
            for first in range(0, len(free), size):
                gone = {id(row) for row in free[first : first + size]}
                self.attempt(**{name: [row for row in self.document[name] if id(row) not in gone]})
            if size == 1:
                break
            pieces *= 4

    def deletable(self, name: str) -> list[dict]:
        if name != "roads":
            return self.document[name]
        paths = (trip["path"] for trip in self.document["trips"])
        driven = {frozenset(step) for path in paths for step in pairwise(path)}
        return [it for it in self.document[name] if frozenset((it["from"], it["to"])) not in driven]


def write_case(row: pd.Series, method: str) -> None:
    shrinker = Shrinker(document_of(row), method)
    if abs(shrinker.found - row["objective"]) > 1e-6:
        sys.exit(f"The rows are out of date: {method} now scores differently. Run the study anew.")
    shrinker.shrink()
    description = (
        f"Shrunk from the synthetic case on which {method} did worst in studies/full.json "
        f"({row['grid']}, {row['instance']}, seed {row['seed']}, gap {row['gap']:.1%}). "
        f"Here it scores {shrinker.found:.4f} where the optimum is {shrinker.best:.4f}."
    )
    header = {"format": 1, "name": f"worst-{method}", "description": description, "synthetic": True}
    content = {key: value for key, value in shrinker.document.items() if value}
    as_text = runpy.run_path(str(INSTANCES / "make_examples.py"))["as_text"]
    (INSTANCES / f"worst-{method}.json").write_text(as_text(header | content))
    print(description, {name: len(shrinker.document[name]) for name in TABLES}, flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    study_rows = pd.read_csv(Path(sys.argv[1]) / "rows.csv", low_memory=False)
    for heuristic in sys.argv[2:] or METHODS:
        write_case(worst_row(study_rows, heuristic), heuristic)
