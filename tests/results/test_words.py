from dataclasses import replace

import pytest

import mitlp_opt as mo
from mitlp_opt.core.figures import share
from mitlp_opt.results.verdict import verdict
from mitlp_opt.results.words import sum_in_figures
from tests.results.towns import values


def said(result):
    return ". ".join(verdict(result._summary())[1:])


def test_only_a_proof_is_called_optimal(fig1):
    assert said(mo.solve(fig1, 2)).startswith("Proved optimal. No choice of 2")
    assert "No choice of up to 2 sites" in said(mo.solve(fig1, max_k=2))
    lucky = said(mo.solve(fig1, 2, method="forest"))
    assert "forest, a heuristic" in lucky and "optimal" not in lucky


def test_a_users_own_plan_is_called_theirs(fig1):
    assert said(mo.score(fig1, ["l2", "l4"])).startswith("Your choice is proved optimal")
    # The gap is 0.5416%, and 0.54% would be a false claim.
    assert said(mo.score(fig1, ["l1", "l2", "l3", "l4"])).startswith("Scored as given")
    assert "Your choice is proved within 0.55% of" in said(mo.score(fig1, ["l1", "l2", "l4"]))


@pytest.mark.parametrize(
    ("objective", "bound", "gap", "words"),
    [
        (99.0, 100.0, 0.01, "Proved within 1% of the best"),
        (-100.0, -90.0, 0.1, "Proved within 10% of the best"),
        (-5.0, 10.0, 1.5, "Not proved: another plan might score 15 more"),
        (25.0, 100.0, 0.75, "Not proved: another plan might score four times as much"),
        (999_998.0, 1e6, 2e-6, "Proved within 0.0002% of the best"),
        (99.0, None, None, "The search ended before it had a bound"),
    ],
)
def test_an_open_gap_is_given_as_a_limit(fig1, objective, bound, gap, words):
    figures = {"status": "feasible", "objective": objective, "bound": bound, "gap": gap}
    assert words in said(replace(mo.solve(fig1), **figures))


def test_no_plan_says_whether_that_is_proved(fig1):
    assert said(mo.solve(values(), 1, serve_all=True)).startswith("No plan can meet")
    assert "Other sites may" in said(mo.score(values(), ["1"], serve_all=True))
    unknown = said(mo.solve(fig1, time_limit=0))
    assert "time limit" in unknown and "does not prove" in unknown


@pytest.mark.parametrize(
    ("terms", "figures"),
    [
        ([1.004, 1.004, 1.004], ["1.01", "1.00", "1.00", "3.01"]),
        ([2000.0, -0.001], ["2,000.00", "0.00", "2,000.00"]),
        ([3e-5, 1.5e-5], ["0.0000300", "0.0000150", "0.0000450"]),
    ],
)
def test_rounded_terms_add_up_to_their_rounded_total(terms, figures):
    assert sum_in_figures(terms, sum(terms)) == figures


def test_a_share_is_all_or_none_only_if_it_is():
    shares = [share(part, 10_000) for part in (0, 1, 9_999, 10_000)]
    assert shares == ["0%", "under 0.1%", "99.9%", "100%"]
