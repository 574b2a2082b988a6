"""Remakes the synthetic examples in this folder: `python instances/make_examples.py`.

The seeds were picked because the paper's methods lose on them. The losses show what can happen,
not what happens on average.
"""

import json
from pathlib import Path

import numpy as np

import mitlp_opt as mo

PICKED = "The seed was picked to show a loss by k-medoids and by both forests."


def town(name: str, seed: int, **sizes) -> dict:
    city = mo.generate("tiny", seed=seed, customers=80, **sizes)
    description = f"{city.header['description']} {PICKED}"
    tables = {key: table.to_pylist() for key, table in city.tables.items()}
    return {**city.header, "name": name, "description": description, **tables}


def catchments(seed: int) -> dict:
    """Customers in a 10 km square are worth less the farther they are, and nothing past 4 km."""
    rng = np.random.default_rng(seed)
    sites, customers = rng.integers(0, 10_000, (15, 2)), rng.integers(0, 10_000, (60, 2))
    value = (10 - np.linalg.norm(sites[:, None] - customers, axis=2) / 400).round(1)
    capacity, counts = rng.integers(15, 40, len(sites)), rng.integers(1, 5, len(customers))
    return {
        "format": 1,
        "name": "catchments",
        "description": f"Synthetic values that fall with distance, seed {seed}. {PICKED}",
        "synthetic": True,
        "crs": "planar",
        "query": {"k": 4},
        "sites": [
            {"id": f"s{i}", "x": x, "y": y, "capacity": int(capacity[i])}
            for i, (x, y) in enumerate(sites.tolist())
        ],
        "customers": [{"id": f"c{j}", "count": int(count)} for j, count in enumerate(counts)],
        "values": [
            {"site": f"s{i}", "customer": f"c{j}", "value": float(value[i, j])}
            for i, j in np.argwhere(value > 0)
        ],
    }


def examples() -> list[dict]:
    crowded = {"nodes": 120, "sites": 15, "capacity": 16, "k": 4, "trip_length": 2000}
    roomy = {"nodes": 150, "sites": 20, "capacity": 40, "k": 3, "trip_length": 2500, "spacing": 450}
    return [
        town("crowded-town", 1, checkins=120, friendships=100, **crowded),
        town("roomy-town", 5, checkins=100, friendships=100, **roomy),
        catchments(0),
    ]


def as_text(document: dict) -> str:
    """JSON with one row of a table on each line."""

    def entry(value) -> str:
        if isinstance(value, list):
            return "[\n" + ",\n".join(f"    {json.dumps(row)}" for row in value) + "\n  ]"
        return json.dumps(value)

    return "{\n" + ",\n".join(f'  "{key}": {entry(it)}' for key, it in document.items()) + "\n}\n"


if __name__ == "__main__":
    for example in examples():
        Path(__file__).with_name(f"{example['name']}.json").write_text(as_text(example))
