"""Every kind of finding in the source, with marked fields, laid out on every shared page."""

import ast
import copy
import json
import pickle
import re
import string
from dataclasses import replace
from pathlib import Path

import pytest

import mitlp_opt as mo
from mitlp_opt.core.findings import Finding, impersonal_warnings, placed, shared_warnings
from tests.results.test_privacy import NODES, ROADS, town, written

CALLS = [
    node
    for file in sorted(Path(mo.__file__).parent.rglob("*.py"))
    if "Finding(" in (source := file.read_text("utf-8"))
    for node in ast.walk(ast.parse(source))
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Finding"
]


class Marked:
    """It fills a field of any format."""

    def __init__(self, mark):
        self.mark = mark

    def __format__(self, _):
        return self.mark

    __repr__ = __str__ = lambda self: self.mark


def made(call):
    """The wordings must be literals: an f-string could hold what no field declares."""
    code, *wordings = call.args
    code = code.value if isinstance(code, ast.Constant) else "passed_on"
    wordings = [
        "" if getattr(it, "id", "") == "UNSAID" else ast.literal_eval(it) for it in wordings
    ]
    fields = {it.arg: it.value for it in call.keywords}
    keys = fields.pop("private").keys if "private" in fields else []
    private = {ast.literal_eval(key): Marked("SECRET") for key in keys}
    public = dict.fromkeys(fields, Marked("some"))
    assert not private.keys() & public.keys()
    asked = {name for it in wordings for _, name, _, _ in string.Formatter().parse(it) if name}
    assert asked == private.keys() | public.keys(), ast.unparse(call)
    return Finding(code, *wordings, private=private, **public)


KINDS = [made(call) for call in CALLS]


def test_each_kind_has_its_own_code():
    codes = [it.code for it in KINDS if it.code != "passed_on"]
    assert len(codes) > 100 and sorted(codes) == sorted(set(codes))


def test_shared_wordings_name_no_setting():
    assert not [it.code for it in KINDS if re.search(r"`|--|_|\bk\b|=", it.shared)]


def test_a_private_field_cannot_fill_a_shared_wording():
    for shared in ("{name} is lost.", None):
        with pytest.raises(KeyError):
            Finding("lost", "{name} is lost.", shared, private={"name": "zoe"})


def test_no_private_field_reaches_a_shared_page(tmp_path, monkeypatch):
    monkeypatch.setattr("mitlp_opt.results.notebook._MOST_WARNINGS", 1000)
    kinds = (*KINDS, *(placed("town", it) for it in KINDS), "SECRET, as plain text")
    city = town([])
    result = replace(mo.solve(city), warnings=kinds)
    changes = replace(mo.compare(result, result), warnings=kinds)
    pages = [written(result, tmp_path / name).decode() for name in ("a.html", "a.geojson")]
    listed = json.loads(pages[1])["result"]["warnings"]
    assert all(it.shared in listed for it in KINDS if it.shared)
    pages += [it._repr_html_() for it in (result, changes, replace(mo.check(city), warnings=kinds))]
    few = replace(changes, warnings=(*[it for it in kinds[:-1] if it.private][:4], kinds[-1]))
    pages += [text.get_text() for it in (result, few) for text in it.to_figure().texts]
    pages += impersonal_warnings(kinds)
    assert "SECRET" not in " ".join(pages)
    assert b"SECRET" in written(result, tmp_path / "a.html", personal=True)


def test_no_private_field_of_a_reason_reaches_a_shared_page(tmp_path):
    refused = mo.solve(town([], sites=[{"id": "shop", "node": "n10", "cost": 9}]), budget=1)
    curve = mo.curve(town([]), [1])
    for reason in [*(it for it in KINDS if it.private), "SECRET, as plain text"]:
        result = replace(refused, reason=reason, warnings=(reason,))
        curve._sheets["points"].rows[0]["reason"] = reason
        shown = [result._repr_html_(), curve._repr_html_(), repr(result._summary())]
        assert "SECRET" not in " ".join(shown)
    assert b"SECRET" not in written(result, tmp_path / "a.html")


def files_of_a_town(folder):
    trips = [{"customer": f"p{i}", "from": "n00", "to": "n30"} for i in range(20)]
    trips.append({"customer": "zoe", "from": "n00", "to": "nowhere"})
    city = mo.import_city(ROADS, nodes=NODES, trips=trips, crs="EPSG:32616")
    return city.write(folder)


def test_an_import_keeps_its_shared_wording(tmp_path):
    file = files_of_a_town(tmp_path)
    said = "The data leaves out 1 trip from or to a node that is not listed."
    warnings = mo.load(file).warnings
    assert said in shared_warnings(warnings) and "technical" not in str(shared_warnings(warnings))
    stored = json.loads(file.read_text())
    del stored["shared_warnings"]  # as the first release wrote it
    file.write_text(json.dumps(stored))
    assert mo.load(file).warnings == warnings
    assert said not in shared_warnings(mo.load(file).warnings)


def test_findings_keep_their_fields_wherever_an_instance_goes(tmp_path):
    trips = [{"customer": "ann", "path": "n00 n10", "depart": "08:00"}]
    tables = {
        "nodes": NODES,
        "roads": ROADS,
        "trips": trips,
        "customers": [{"id": "zoe"}, {"id": "ann"}],
    }
    (file := tmp_path / "town.json").write_text(json.dumps({"format": 1, **tables}))
    first = mo.load(file)
    mo.prepare(file)
    copies = [
        mo.load(file),
        first.with_model(competition_radius=900),
        first.with_sites([{"id": "a", "node": "n10"}]),
    ]
    sent = pickle.loads(pickle.dumps(first.warnings))  # as to a worker process
    assert "zoe" in " ".join(first.warnings)
    for warnings in (*(it.warnings for it in copies), sent, copy.deepcopy(first.warnings)):
        assert warnings == first.warnings
        assert [*map(vars, warnings)] == [*map(vars, first.warnings)]


def test_json_holds_plain_text():
    facts = mo.solve(town([], sites=[{"id": "shop", "node": "n10", "cost": 9}]), budget=1).to_dict()
    assert {type(it) for it in (facts["reason"], *facts["warnings"])} == {str}
