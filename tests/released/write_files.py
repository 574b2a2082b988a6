"""How `files/` was written. Run it with the release b507b0e, never with later code.

It takes the folder to fill. The town is made up.
"""

import json
import os
import sys
from pathlib import Path

import mitlp_opt as mo

SIDE = 5
STUDY = {
    "format": 1,
    "instances": [
        "imported/instance.json",
        {"name": "part", "file": "generated/instance.json", "sample": {"customers": 20}},
        {"name": "town", "generate": {"preset": "small", "customers": 30, "sites": 8}},
    ],
    "k": 2,
    "methods": ["exact", "forest", {"name": "best", "method": "forest", "pick": "best"}],
}


def import_town():
    nodes = [
        {"id": f"n{at}", "lon": 10 + at % SIDE * 0.004, "lat": 50 + at // SIDE * 0.003}
        for at in range(SIDE**2)
    ]
    ends = [(at, at + 1) for at in range(SIDE**2) if at % SIDE < SIDE - 1]
    ends += [(at, at + SIDE) for at in range(SIDE**2 - SIDE)]
    roads = [{"from": f"n{a}", "to": f"n{b}", "oneway": a == 6} for a, b in ends]
    trips = [
        {
            "customer": f"c{at % 20}",
            "from": f"n{at * 7 % 25}",
            "to": f"n{(at * 7 + 3 + at % 11) % 25}",
            "depart": f"{7 + at % 12:02}:{at * 13 % 60:02}",
        }
        for at in range(30)
    ]
    sites = [{"id": f"s{at}", "node": f"n{at * 4}", "cost": 1 + at % 3} for at in range(7)]
    friends = [{"a": f"c{at}", "b": f"c{at + 3}"} for at in range(12)]
    facilities = [{"id": "f1", "lon": 10.005, "lat": 50.004, "category": "VCS"}]
    demand = {"trips": trips, "friends": friends, "facilities": facilities}
    return mo.import_city(
        roads, nodes=nodes, sites=sites, **demand, category="VCS", k=2, capacity=4
    )


if __name__ == "__main__":
    from mitlp_opt.cli.main import main

    os.chdir(sys.argv[1])
    import_town().write("imported")
    Path("study.json").write_text(json.dumps(STUDY, indent=2) + "\n")
    for command in [
        "generate small --customers 40 --sites 10 --rivals 12 --out generated",
        "solve imported/instance.json --gap 0 --exclude s3 --out imported-result.json",
        "solve generated/instance.json -k 3 --gap 0 --out generated-result.json",
        "forest build generated/instance.json --out generated.forest",
        "forest query generated.forest generated/instance.json -k 3 --out forest-result.json",
        "learn generated/instance.json -k 2 --trials 6 --workers 1 --out settings.json",
        "solve generated/instance.json -k 3 --gap 0 --settings settings.json --out learnt.json",
        "study study.json --workers 1 --out study",
        "evaluate generated/instance.json -k 2 --methods random --repeats 1 --workers 1 "
        "--resume evaluation",
    ]:
        assert main(command.split()) == 0, command
    document = json.loads(Path("generated/instance.json").read_text())
    document |= {key: f"generated/{it}" for key, it in document.items() if ".parquet" in str(it)}
    document["categories"] = {"VCS": {"bays": 1, "hours": 24}}
    Path("bays.json").write_text(json.dumps(document, indent=2) + "\n")
    for command in [
        "forest build bays.json --out bays.forest",
        "solve bays.json -k 2 --gap 0 --out bays-result.json",
    ]:
        assert main(command.split()) == 0, command
    for plot in Path("study").glob("*.png"):
        plot.unlink()
