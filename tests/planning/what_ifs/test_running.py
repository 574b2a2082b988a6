"""What the three what-ifs share: one model, stopping, display, and the commands."""

import csv
import json
import signal
import threading
from functools import partial

import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from mitlp_opt.demand.paper.source import PaperSource

CALLS = [mo.curve, partial(mo.explain, sites=["l1", "l2"]), mo.alternatives]
each_call = pytest.mark.parametrize("call", CALLS, ids=["curve", "explain", "alternatives"])


@each_call
def test_the_outline_is_made_once(fig1, call, monkeypatch):
    made, make = [], PaperSource.short_outline
    monkeypatch.setattr(PaperSource, "short_outline", lambda *it: made.append(1) or make(*it))
    assert call(fig1).warnings == () and len(made) == 1


@each_call
def test_with_no_time_there_is_an_empty_answer(fig1, call):
    answer = call(fig1, time_limit=0)
    assert "time limit" in answer.warnings[-1] and answer.sites.empty
    assert json.dumps(answer.to_dict(), allow_nan=False) and "time limit" in answer._repr_html_()


@each_call
@pytest.mark.parametrize("how", ["stop", "ctrl-c"])
def test_a_stop_in_the_second_solve_ends_them_all_and_keeps_the_first(fig1, call, how):
    stop, labels = threading.Event(), []

    def progress(now):
        label, _, stage = now.stage.partition(": ")
        if stage and label not in labels:
            labels.append(label)
            if len(labels) == 2:
                stop.set() if how == "stop" else signal.raise_signal(signal.SIGINT)

    answer = call(fig1, progress=progress, stop=stop if how == "stop" else None)
    assert len(labels) == 2 and "Stopped on request" in answer.warnings[-1]
    assert not answer.sites.empty and json.dumps(answer.to_dict(), allow_nan=False)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ids_stay_text(tmp_path):
    rows = [{"site": it, "customer": "<u>", "value": 2} for it in ("=1+1", "<i>,x")]
    instance = mo.Instance(values=rows, query={"k": 1}, name="$<s>_{$")
    for answer in mo.curve(instance), mo.explain(instance, "<i>,x"), mo.alternatives(instance):
        page = answer._repr_html_()
        assert "&lt;i&gt;,x" in page and not any(tag in page for tag in ("<i>", "<u>", "<s>"))
    mo.curve(instance).write(tmp_path / "curve.png")
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    answer.write(tmp_path / "plans.csv")
    with (tmp_path / "plans.csv").open() as file:
        assert {row["sites"] for row in csv.DictReader(file)} == {"'=1+1", '"<i>,x"'}


@pytest.fixture
def run(fig1_path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, words=""):
        status = main([command, str(fig1_path), "-q", *words.split()])
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("command", "words", "shown", "table", "rows"),
    [
        ("curve", "-k 1-3:2,4", "10.312688", "points", 3),
        ("explain", "--site l1 --at 2000 480", "The nearest candidate is l4, 20 m", "sites", 2),
        ("alternatives", "-n 3 --radius 0", "different set of sites", "plans", 3),
    ],
)
def test_text_json_and_files_agree(run, tmp_path, command, words, shown, table, rows):
    status, out, err = run(command, words)
    assert (status, err) == (0, "") and shown in out
    document = json.loads(run(command, f"{words} --json --out a.json --out a.csv")[1])
    assert document == json.loads((tmp_path / "a.json").read_text())
    assert len(document[table]) == rows == len((tmp_path / "a.csv").read_text().splitlines()) - 1
    assert run(command, f"{words} --min-spacing 9000 --require l1,l2")[0] == 1
    assert run(command, f"{words} --out a.html")[0] == 2


def test_a_saved_plan_is_explained_under_its_own_constraints(run, tmp_path):
    run("solve", "-k 1 --exclude l2 --out plan.json")
    status, out, _ = run("explain", "--site l2 --plan plan.json")
    assert status == 0 and "The plan opens l4." in out and "because it is excluded" in out
    assert run("explain", "--site l2 --plan plan.json --out plan.json")[0] == 2
    (tmp_path / "plan.json").write_text("[]")
    assert "is not a result" in run("explain", "--site l2 --plan plan.json")[2]


@pytest.mark.parametrize("sizes", ["3-1", "1-", "a", "1-5:0", "1-999999"])
def test_bad_ranges(run, sizes):
    with pytest.raises(SystemExit, match="2"):
        run("curve", f"-k {sizes}")
