"""A digest changes with whatever can change an answer, and with nothing else."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.instance.digest import columns_digest, file_digest, instance_digest, named_columns


def test_names_and_notes_play_no_part(fig1):
    renamed = replace(fig1.data, name="other", description="notes", warnings=("careful",))
    assert instance_digest(renamed) == instance_digest(fig1.data)


@pytest.mark.parametrize(
    ("part", "field", "change"),
    [
        ("settings", "reach", lambda reach: reach + 1),
        ("settings", "measure", lambda _: "minutes"),
        ("sites", "capacity", lambda capacity: capacity + 1),
        ("sites", "min_load", lambda _: np.ones(1, np.int64)),
        ("query", "whole", lambda flag: not flag),
        ("customers", "counts", lambda counts: counts + 1),
        ("content", "trips", lambda trips: trips._replace(depart=trips.depart + 1)),
        ("query", "serve_all", lambda flag: not flag),
    ],
)
def test_each_part_counts(fig1, part, field, change):
    old = getattr(fig1.data, part)
    changed = replace(fig1.data, **{part: replace(old, **{field: change(getattr(old, field))})})
    assert instance_digest(changed) != instance_digest(fig1.data)


def test_a_table_that_is_a_folder_counts_by_its_files_and_their_paths(tmp_path):
    file, part = tmp_path / "instance.json", tmp_path / "trips/day=1/part.csv"
    file.write_text(json.dumps({"trips": "trips"}))
    part.parent.mkdir(parents=True)
    digests = set()
    for text in "a", "b":
        part.write_text(text)
        digests.add(file_digest(file))
    part.parent.rename(tmp_path / "trips/day=2")
    assert len(digests | {file_digest(file)}) == 3


@pytest.mark.parametrize(
    ("column", "query"),
    [
        ("attraction", {}),
        ("own", {}),
        ("brand", {"own": "1"}),
        ("parish", {"quota": {"parish": [0, 1]}}),
        ("parish", {"by": "parish"}),
    ],
)
def test_a_users_own_column_counts_where_a_query_may_read_it(column, query):
    def data(cell):
        places = pd.DataFrame({"x": [0, 9], "y": 0, column: [1, cell]})
        tables = dict.fromkeys(("points", "sites", "facilities"), places[["x", "y"]])
        tables["points" if "by" in query else "facilities"] = places
        return mo.Instance(**tables).data

    one, other = data(0), data(1)
    assert (instance_digest(one) == instance_digest(other)) == bool(query)
    asked = (replace(it, query=mo.Query(**query)) for it in (one, other))
    assert len({*map(instance_digest, asked)}) == 2
    if query:  # as a study's own query does
        assert len({columns_digest(it, named_columns(query)) for it in (one, other)}) == 2
