"""How `files/goals/` was written. Run it with the release 53a2c6b, never with later code.

It takes the folder to fill. The town is made up, and its points and sites lie off its roads.
"""

import os
import sys

from write_files import SIDE

import mitlp_opt as mo

QUESTIONS = {
    "coverage": "--goal coverage --within 500 -k 2",
    "median": "--goal median -k 2",
    "center": "--goal center -k 2",
    "fewest": "--goal fewest --within 1000",
    "bays": "--goal coverage --within 700 -k 2 --category charger",
}


def import_town():
    nodes = [
        {"id": f"n{at}", "lon": 10 + at % SIDE * 0.004, "lat": 50 + at // SIDE * 0.003}
        for at in range(SIDE**2)
    ]
    ends = [(at, at + 1) for at in range(SIDE**2) if at % SIDE < SIDE - 1]
    ends += [(at, at + SIDE) for at in range(SIDE**2 - SIDE)]
    roads = [{"from": f"n{a}", "to": f"n{b}", "oneway": a == 6} for a, b in ends]

    def spot(at):
        return {"lon": 10 + at * 37 % 160 / 1e4, "lat": 50 + at * 53 % 120 / 1e4}

    points = [
        {"id": f"p{at}", **spot(at), "count": 1 + at % 3, "depart": f"{8 + at % 3:02}:{at:02}"}
        for at in range(16)
    ]
    sites = [{"id": f"s{at}", **spot(20 + 3 * at)} for at in range(6)]
    facilities = [{"id": "f1", **spot(50)}]
    return mo.import_city(roads, nodes=nodes, points=points, sites=sites, facilities=facilities)


if __name__ == "__main__":
    import json
    from pathlib import Path

    from mitlp_opt.cli.main import main

    os.chdir(sys.argv[1])
    import_town().write("town")
    file = Path("town/instance.json")
    document = json.loads(file.read_text())
    document["categories"] = {"charger": {"bays": 2, "stay_mean": 45}}
    file.write_text(json.dumps(document, indent=2) + "\n")
    assert main(["prepare", str(file)]) == 0
    for name, flags in QUESTIONS.items():
        assert main(f"solve {file} {flags} --gap 0 --out {name}.json".split()) == 0, name
    study = {"format": 1, "instances": [str(file)], "goal": "median", "k": 2, "methods": ["exact"]}
    Path("study.json").write_text(json.dumps(study, indent=2) + "\n")
    assert main(["study", "study.json", "--workers", "1", "--out", "study"]) == 0
    for plot in Path("study").glob("*.png"):
        plot.unlink()
