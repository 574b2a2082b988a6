import numpy as np
import pytest

from benchmarks import cells, page
from benchmarks.bench import Bench
from benchmarks.cells import contradicts, disagree, seconds, verdict, within
from benchmarks.jobs.arrays import Arrays
from tests.support.problems import enumerated_optimum, problem_from


@pytest.fixture
def bench(tmp_path):
    return Bench(results=tmp_path / "results", cities=tmp_path, data=tmp_path, threads=1)


def random_arrays(seed):
    rng = np.random.default_rng(seed)
    values, counts = rng.uniform(-1, 2, (5, 8)), rng.integers(1, 4, 8)
    values[rng.random(values.shape) < 0.1] = np.nan
    capacity = rng.choice([8, 10, 99], 5)
    return Arrays(values, capacity, rng.normal(-1, 1, 5), counts, 3, seed % 2 == 0, seed % 4 < 2)


@pytest.mark.parametrize("seed", range(4))
def test_the_peers_plain_mip_is_our_problem(bench, tmp_path, seed):
    arrays = random_arrays(seed)
    np.savez(tmp_path / "case.npz", **arrays._asdict())
    peer = "HiGHS" if seed % 3 else "CBC"
    run = bench.run("case", peer, "peers.solve", 60, peer=peer, path=str(tmp_path / "case.npz"))
    assert run["objective"] == pytest.approx(enumerated_optimum(problem_from(**arrays._asdict())))
    assert within(run, gap=1e-6)


def test_a_run_that_is_cut_off_is_saved_and_shown_as_such(bench):
    run = bench.run("case", "peer", "peers.solve", 0.001, peer="HiGHS", path="unread.npz")
    assert (seconds(run), verdict(within(run), run)) == ("more than 0.0010 s", "**missed**")
    assert bench.run("case", "peer", "no.such_job", 60) == run
    bench.cases = ("case",)
    assert verdict(False, bench.run("other", "peer", "no.such_job", 60)) == "not run"


def test_a_failed_run_raises_the_alarm(bench):
    assert bench.run("case", "peer", "no.such_job", 60)["ended"] == "failed"
    assert "ModuleNotFoundError" in bench.alarms[0]


def test_contradictions_raise_the_alarm(bench):
    assert not contradicts(bench, "it", {"objective": -101, "bound": -100}, -100)
    assert contradicts(bench, "it", {"objective": -99, "bound": None}, -100)
    assert contradicts(bench, "it", {"objective": -100, "bound": -100, "least_bound": -101}, -100)
    assert disagree(bench, "case", [{"objective": 5, "bound": 6}, {"bound": 4.9}])
    assert len(bench.alarms) == 3


def test_only_the_suites_own_section_is_rewritten(tmp_path):
    path = tmp_path / "page.md"
    path.write_text("a\n<!-- x:start -->\nold\n<!-- x:end -->\nb")
    page.rewrite(path, "x", "new")
    assert path.read_text() == "a\n<!-- x:start -->\n\nnew\n\n<!-- x:end -->\nb"


def test_a_new_suite_gets_one_section_at_the_end(tmp_path):
    path = tmp_path / "page.md"
    path.write_text("a\n")
    for body in "old", "new":
        page.rewrite(path, "on-time", body)
    assert path.read_text() == (
        "a\n\n## On time\n\n`python -m benchmarks on-time`\n\n"
        "<!-- on-time:start -->\n\nnew\n\n<!-- on-time:end -->\n"
    )


def test_a_long_table_is_folded_behind_its_misses():
    rows = [[number, cells.verdict(number > 0)] for number in range(13)]
    assert cells.table(["Case", "Target"], rows[:12]).startswith("| Case |")
    sentence, folded = cells.table(["Case", "Target"], rows).split("<details>")
    assert "12 met, 1 **missed**" in sentence
    assert folded.endswith("| 12 | met |\n\n</details>")
