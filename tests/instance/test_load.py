import json
import os
from pathlib import Path

import pandas as pd
import pytest

from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.load import load
from mitlp_opt.instance.query import Query
from tests.instance.towns import flatten, path_of, steps_of

ROOT = Path(__file__).parents[2]
FIGURE = ROOT / "instances" / "fig1.json"
TINY = '{"format": 1, "values": [{"site": "Café", "customer": 7, "value": 1}]}'


def test_figure_one():
    stages = []
    instance = load(FIGURE, progress=lambda progress: stages.append(progress.stage))
    assert repr(instance).endswith("4 sites, 6 customers, 6 trips, 28 nodes>")
    assert (instance.data.query, instance.warnings) == (Query("VCS", 2), ())
    assert path_of(instance, 2) == ["l1", "l2"]
    assert steps_of(instance, "along", 2) == [0, 500, 1000, 1500, 2000]
    assert instance.data.content.trips.speed.tolist() == [500] * 6
    assert "reading trips" in stages


@pytest.mark.parametrize("kind", ["csv", "tsv.gz", "parquet", "xlsx"])
def test_tables_in_files_beside_the_instance_equal_inline_ones(tmp_path, kind):
    document = json.loads(FIGURE.read_text())
    (tmp_path / "tables").mkdir()
    for name, rows in document.items():
        if isinstance(rows, list):
            frame, document[name] = pd.DataFrame(rows), f"tables/{name}.{kind}"
            if kind == "parquet":
                frame.to_parquet(tmp_path / document[name])
                continue
            frame = frame.map(lambda cell: " ".join(cell) if isinstance(cell, list) else cell)
            if kind == "xlsx":
                frame.to_excel(tmp_path / document[name])
            else:
                frame.to_csv(tmp_path / document[name], sep="," if kind == "csv" else "\t")
    (tmp_path / "fig1.json").write_text(json.dumps(document))
    assert flatten(load(tmp_path / "fig1.json").data) == flatten(load(FIGURE).data)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_the_default_name(tmp_path, encoding):
    (tmp_path / "tiny.json").write_text(TINY, encoding)
    data = load(tmp_path / "tiny.json").data
    assert (data.name, data.sites.ids[0], data.customers.ids[0]) == ("tiny", "Café", "7")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2, "novel": 0', "reads only format 1"),
        ('"format": 1', '"format": true', "reads only format 1"),
        ('"format": 1,', "", '"format" is missing'),
        ('"values"', '"valeus"', "Did you mean 'values'"),
        ('"values"', '"threads": 1, "values"', "unknown key 'threads'"),
        ('"values"', '"synthetic": "yes", "values"', "synthetic must be true or false"),
        ('"values"', '"query": [2], "values"', "query must be an object"),
        ('"values"', '"sites": "lost.csv", "values"', "sites: there is no file .*lost.csv"),
        ('"value": 1', '"value": 1, "value": 2', "'value' appears twice"),
        ('"value": 1', '"value": NaN', "values, row 1, column 'value'"),
        ('"value": 1', '"value": 1e999', "values, row 1, column 'value'"),
        ('"value": 1', '"value": 1,', "line 1, column .*not JSON"),
        (TINY, "[]", "one JSON object"),
        (TINY, "", "not JSON"),
    ],
)
def test_faults_name_the_file(tmp_path, old, new, message):
    (tmp_path / "tiny.json").write_text(TINY.replace(old, new), "utf-8")
    with pytest.raises(InputError, match=f"tiny.json.*{message}"):
        load(tmp_path / "tiny.json")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*lost\.json"):
        load(tmp_path / "lost.json")


def test_new_york():
    path = ROOT / os.environ.get("MITLP_DATA", "../shared/data") / "new-york" / "taxi.json"
    if not path.exists():
        pytest.skip("the New York data is not there; set MITLP_DATA")
    instance = load(path)
    assert repr(instance).endswith("264,346 sites, 43,552 customers, 43,488 trips, 264,346 nodes>")
    assert "left out 64 trips" in instance.warnings[0]
