"""A key of the query reaches every call, command and result from its one declaration."""

import inspect
import json

import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.instance.query import KEYS, QueryKeywords, recorded_query
from mitlp_opt.problem.switches import BUILDING, CHOICES, QUERYING

CALLS = ["solve", "gap", "score", "curve", "explain", "alternatives", "check", "export"]


def test_type_checkers_know_every_key_and_switch():
    assert {"k", *QueryKeywords.__annotations__} == {"query", *KEYS}
    assert {*BUILDING, *QUERYING} == set(CHOICES)


@pytest.mark.parametrize("name", CALLS)
def test_every_key_shows_in_the_signature_and_in_the_commands_help(name, capsys):
    parameters = inspect.signature(getattr(mo, name)).parameters
    with pytest.raises(SystemExit):
        main([name, "--help"])
    text = capsys.readouterr().out
    for key in KEYS.keys() - {"k", "max_k"}:
        assert parameters[key].default is None
        assert f"--{key.replace('_', '-')}" in text
    assert "keywords" not in parameters


def test_signatures_show_each_calls_defaults():
    solve, curve = (inspect.signature(call).parameters for call in (mo.solve, mo.curve))
    assert [solve[it].default for it in ("time_limit", "gap", "solver")] == [60, 1e-6, "highs"]
    assert curve["gap"].default is None


def test_an_unknown_keyword_is_a_type_error(fig1):
    with pytest.raises(TypeError, match=r"'exlude'\. Did you mean 'exclude'"):
        mo.solve(fig1, exlude=["l1"])
    with pytest.raises(TypeError, match="max_k"):
        mo.score(fig1, ["l1"], max_k=2)


def test_a_query_is_checked_as_it_is_made():
    assert mo.Query(k=2.0, exclude=["a", 7], min_spacing=0) == mo.Query(k=2, exclude=("a", "7"))
    with pytest.raises(mo.InputError, match="k must be at least 0"):
        mo.Query(k=-1)


def test_a_query_takes_the_place_of_the_instances_and_keywords_change_it():
    values = [{"site": site, "customer": site, "value": 9 - n} for n, site in enumerate("abc")]
    instance = mo.Instance(values=values, query={"k": 2, "exclude": ["a"]})
    assert mo.solve(instance).objective == 15
    assert mo.solve(instance, query=mo.Query(require=["c"])).objective == 16
    result = mo.solve(instance, 1, query=mo.Query(k=3, exclude=["b"]))
    assert (result.objective, result.query) == (9, mo.Query(k=1, exclude=["b"]))
    assert mo.solve(instance, query=result.query).objective == 9
    with pytest.raises(mo.InputError, match="query must be a"):
        mo.solve(instance, query={"k": 1})


def test_a_result_records_its_query(fig1):
    result = mo.solve(fig1, max_k=2, require=["l1"], min_spacing=10)
    assert (result.require, result.min_spacing, result.budget) == (("l1",), 10, None)
    assert recorded_query(json.loads(json.dumps(result.to_dict()))) == result.query


def test_a_forest_refuses_a_constraint_that_it_would_ignore(fig1):
    with pytest.raises(mo.InputError, match="cannot honour `require`"):
        mo.build_forest(fig1, require=["l1"])
