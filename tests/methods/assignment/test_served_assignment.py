import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from mitlp_opt.methods.assignment import pairs
from mitlp_opt.methods.assignment.flow import assign_optimally
from mitlp_opt.methods.assignment.greedy import assign_greedily
from mitlp_opt.methods.served import groups
from mitlp_opt.methods.served.greedy import polish, seating_of
from mitlp_opt.methods.served.subsets import best_subset
from tests.support.served import PlainServed

SITES = np.arange(3, dtype=np.int32)


@pytest.fixture(scope="module", params=range(24))
def plain(request):
    return PlainServed(request.param)


@pytest.fixture(params=[False, True])
def problem(request, plain):
    return plain.problem(k=3, serve_all=request.param)


def true_total(plain, rows):
    for site in set(rows.site.tolist()):
        here = rows.site == site
        utilities = np.array(plain.utilities(site, tuple(rows.customer[here].tolist())))
        assert rows.value[here] == pytest.approx((utilities + plain.reward) / 2, abs=1e-9)
    return rows.value.sum()


@pytest.mark.parametrize("few_sites", [0, 256])
def test_greedy_equals_the_plain_rule(plain, problem, few_sites, monkeypatch):
    monkeypatch.setattr(pairs, "_FEW_SITES", few_sites)
    rows = assign_greedily(problem, SITES, Control())
    true_total(plain, rows)
    found = set(zip(rows.site.tolist(), rows.customer.tolist(), strict=True))
    assert found == plain.greedy(range(3), problem.serve_all)


def test_the_optimal_assignment_equals_enumeration(plain, problem):
    rows, best = assign_optimally(problem, SITES, Control()), plain.best_by_served(range(3))
    expected = best[max(best)] if problem.serve_all else max(best.values())
    assert true_total(plain, rows) == pytest.approx(expected, abs=1e-8)
    assert not problem.serve_all or len(rows.site) == max(best)


def test_a_site_keeps_the_plain_subset(plain, problem):
    offered = np.array([6, 0, 1, 3, 4, 5], np.int32)
    for site in range(4):
        kept, values = best_subset(problem, site, offered, exact=False)
        expected = plain.greedy([site], problem.serve_all, offered.tolist())
        assert kept.tolist() == sorted(customer for _, customer in expected)
        assert values.sum() == pytest.approx(plain.value(site, kept.tolist()))
        allowed = [group for group in plain.groups(site) if 2 not in group]
        least = len(allowed[-1]) * problem.serve_all
        best = max(plain.value(site, group) for group in allowed if len(group) >= least)
        assert best_subset(problem, site, offered, exact=True)[1].sum() == pytest.approx(best)


def test_the_groups_above_an_aim_are_listed_completely(plain):
    peers, price = plain.problem().peers, np.random.default_rng(0).uniform(0, 0.4, 7)
    for site in range(4):
        profit = {it: plain.value(site, it) - price[list(it)].sum() for it in plain.groups(site)}
        aim, reach = np.median(list(profit.values())) - 1e-6, peers.catchment(site)
        search = groups.GroupSearch(peers.terms, reach, plain.capacity[site])
        members, profits = search.above(price[reach.customer], aim, 200)
        found = {tuple(it.tolist()): gain for it, gain in zip(members, profits, strict=True)}
        assert found == pytest.approx({it: gain for it, gain in profit.items() if gain > aim})


def test_no_move_or_swap_improves_a_polished_assignment(plain):
    problem = plain.problem(k=3)
    start = assign_greedily(problem, SITES[:1], Control())
    seating = seating_of(problem, SITES, start, Control(), movable=True)
    polish(problem.peers.terms, seating, False, Control())
    rows = seating.assignment(problem.peers.terms)
    home = dict.fromkeys(range(7)) | dict(zip(rows.customer, rows.site, strict=True))
    changes = [{u: site} for u in home for site in (None, 0, 1, 2)]
    changes += [{u: home[v], v: home[u]} for u in home for v in home]
    reached, allowed = true_total(plain, rows), [set(plain.groups(site)) for site in range(3)]
    for change in changes:
        after = [tuple(u for u, at in (home | change).items() if at == site) for site in range(3)]
        if all(group in allowed[site] for site, group in enumerate(after)):
            assert sum(map(plain.value, range(3), after)) <= reached + 1e-9


@pytest.mark.parametrize("limit", ["MOST_CUSTOMERS", "MOST_STEPS"])
def test_a_proof_past_a_limit_is_refused(limit, monkeypatch):
    problem = PlainServed(2).problem(k=3)
    monkeypatch.setattr(groups, limit, 2)
    with pytest.raises(mo.InputError, match="at most 2 "):
        assign_optimally(problem, SITES, Control())
