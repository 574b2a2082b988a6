"""Building the forest: leaves from one assignment to all candidates, then rounds of merges."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.errors import InputError
from mitlp_opt.methods.assignment.flow import assign_optimally
from mitlp_opt.methods.assignment.greedy import assign_greedily
from mitlp_opt.methods.forest.columns import PreparedColumns
from mitlp_opt.methods.forest.forest import NO_CHILD, ForestStructure, method_name
from mitlp_opt.methods.forest.offers import RoundOffers
from mitlp_opt.methods.forest.pairing import OfferTable, pair_by_matching, pair_roots
from mitlp_opt.methods.forest.ranking import GroupRanking, ServedRound, refuse_if_too_large, rows_of
from mitlp_opt.methods.registry import METHODS
from mitlp_opt.problem.problem import Assignment, Problem
from mitlp_opt.problem.switches import BUILDING, UNSET, Switches

MOST_LEAVES_TO_MATCH = 400
_MERGES_A_CHUNK = 32
_POINTS_A_CHUNK = 512
_DISTANCE_SLACK = 1e-6  # metres; on a grid, labels lie exactly Δ apart


class _Nodes(NamedTuple):
    """The nodes that one round makes. Children are numbered in the order of their making."""

    label: Indices
    left: Indices
    right: Indices
    served: Counts
    value: Floats
    score: Floats


def build_forest(
    problem: Problem, control: Control, *, exact: bool, switches: Switches = UNSET
) -> ForestStructure:
    """The forest of the allowed sites, whatever k. Raises `Stopped` if the run must end."""
    switches = METHODS[method_name(exact)].switched(switches).only(BUILDING)
    ranking = GroupRanking(problem, switches.rank_by)
    labels, held = make_leaves(problem, control, exact=switches.leaves == "exact")
    if problem.peers is not None:
        refuse_if_too_large(held, exact=switches.merges == "exact")
    if switches.pairing == "matching" and len(labels) > MOST_LEAVES_TO_MATCH:
        raise InputError(
            f"Pairing by matching takes at most {MOST_LEAVES_TO_MATCH:,} leaves, and this forest "
            f"has {len(labels):,}. Set `pairing` to `falling`, or list fewer sites."
        )
    childless = np.full(len(labels), NO_CHILD, np.int32)
    rounds = [_Nodes(labels, childless, childless, *ranking.totals(labels, held))]
    node, made = np.arange(len(labels), dtype=np.int32), len(labels)
    delta = merge_distance(problem) + _DISTANCE_SLACK
    cache = PreparedColumns(problem, by_falling_value=True, at_least=ranking.least_in_bounds)
    while len(labels) > 1:
        stage = f"merging {len(labels):,} trees"
        cache.narrow(np.bincount(held.customer, minlength=len(problem.counts)) > 0)
        round_offers = RoundOffers(ranking, labels, held, delta, cache)
        groups = None
        if problem.peers is not None:
            groups = ServedRound(ranking, labels, held, exact=switches.merges == "exact")
        takers, taken = _pair(round_offers, groups, switches, control, stage)
        if len(takers) == 0:
            break
        cache.drop(labels[taken])
        if groups is None:
            offered = _reassign(round_offers, takers, taken, control, stage)
            held = ranking.best_subsets(offered)
        else:
            held = groups.merged(takers, taken)
        served, value, score = ranking.totals(labels, held)
        left, right = node[np.minimum(takers, taken)], node[np.maximum(takers, taken)]
        rounds.append(
            _Nodes(labels[takers], left, right, served[takers], value[takers], score[takers])
        )
        node[takers] = made + np.arange(len(takers))
        made += len(takers)
        labels, node = np.delete(labels, taken), np.delete(node, taken)
    return _assemble(rounds, ranking, exact, switches)


def make_leaves(problem: Problem, control: Control, *, exact: bool) -> tuple[Indices, Assignment]:
    """The sites that serve someone when all candidates are open, and their rows, by rising site."""
    control.report("making leaves")
    assign = assign_optimally if exact else assign_greedily
    held = assign(problem, where(problem.allowed), control)
    return np.unique(held.site), rows_of(held, np.argsort(held.site, kind="stable"))


def merge_distance(problem: Problem) -> float:
    """Δ: half the greatest straight-line distance between two allowed sites."""
    if problem.xy is None:
        return np.inf
    points = problem.xy[problem.allowed]
    if len(points) > _POINTS_A_CHUNK:
        from scipy.spatial import ConvexHull, QhullError

        try:
            points = points[ConvexHull(points).vertices]
        except QhullError:  # they lie on one line
            points = points[np.append(points.argmin(axis=0), points.argmax(axis=0))]
    widest = (
        np.linalg.norm(points[span, None] - points, axis=2).max()
        for span in spans(len(points), _POINTS_A_CHUNK)
    )
    return float(max(widest, default=0.0)) / 2


def _pair(
    round_offers: RoundOffers,
    groups: ServedRound | None,
    switches: Switches,
    control: Control,
    stage: str,
) -> tuple[Indices, Indices]:
    """The roots that become parents, in rising order, and the root that each takes in."""
    if groups is None and switches.pairing == "falling":
        return pair_roots(round_offers, control, stage)
    table = OfferTable(round_offers, groups, control, stage)
    if switches.pairing == "matching":
        pair_by_matching(table, round_offers.ranking.unit)
    table.pair_by_falling_eta()
    return table.pairs()


def _reassign(
    round_offers: RoundOffers, takers: Indices, taken: Indices, control: Control, stage: str
) -> Assignment:
    """The rows with each taken root's moved to its taker, at NaN where that cannot serve."""
    held = round_offers.held
    site, value = held.site.copy(), held.value.copy()
    order = np.argsort(round_offers.map_order[takers])

    def move(span: slice) -> None:
        labels = round_offers.roots.label[takers[order[span]]]
        start, rows = round_offers.rows_of(taken[order[span]])
        site[rows] = np.repeat(labels, np.diff(start))
        value[rows] = round_offers.columns.values(labels, start, held.customer[rows])

    list(control.map(move, spans(len(takers), _MERGES_A_CHUNK), stage))
    return held._replace(site=site, value=value)


def _assemble(
    rounds: list[_Nodes], ranking: GroupRanking, exact: bool, switches: Switches
) -> ForestStructure:
    nodes = _Nodes(*map(np.concatenate, zip(*rounds, strict=True)))
    end = len(nodes.label)
    depth = np.zeros(end, np.int32)
    for parents in reversed(rounds[1:]):
        first = end - len(parents.label)
        depth[parents.left] = depth[parents.right] = depth[first:end] + 1
        end = first
    order = np.lexsort((depth, nodes.label, -nodes.score))
    # The extra entry is the one that NO_CHILD, being -1, looks up.
    place = np.append(np.argsort(order), NO_CHILD).astype(np.int32)
    return ForestStructure(
        site_ids=ranking.problem.site_ids,
        exact=exact,
        switches=switches,
        label=nodes.label[order],
        left=place[nodes.left[order]],
        right=place[nodes.right[order]],
        depth=depth[order],
        served=nodes.served[order],
        capacity=ranking.problem.capacity[nodes.label[order]],
        value=nodes.value[order],
        popularity=(nodes.value - ranking.base_value * nodes.served)[order],
    )
