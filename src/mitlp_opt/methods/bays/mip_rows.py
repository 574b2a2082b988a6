"""What bays add to the plain MIP."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.core.arrays import UNLIMITED, Columns, Counts, Indices, offsets, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.errors import InputError
from mitlp_opt.methods.mip.formulation import (
    ENTRIES_A_PAIR,
    MOST_PAIRS,
    WAY_ROUND,
    Builder,
    Formulation,
    Terms,
    require_room,
)
from mitlp_opt.problem.bays import Bays, Moments, bays_in, moments
from mitlp_opt.problem.columns import find_pairs, sites_at_once
from mitlp_opt.problem.problem import Problem


class BayRows(NamedTuple):
    """The bays of the allowed sites, and when each pair's visit takes one."""

    bays: Bays  # by site of the whole problem
    moments: list[Moments | None]  # of each allowed site's pairs; None if its bays have no limit
    meaning: str = "added_I is how many bays sites[I] gains"

    def add_to(self, builder: Builder) -> dict[int, Any]:
        """A row for each moment at which a site can be at its fullest. Returns the added bays."""
        bays, most = self.bays, builder.form.most
        added = {}
        for slot, site, is_open, pairs in builder.each_site():
            if (times := self.moments[slot]) is None:
                continue
            crowd = times.present(most[pairs.start : pairs.stop])
            built, least = int(bays.built[site]), int(bays.least[site])
            largest = max(least, min(int(bays.most[site]), int(crowd.max(initial=0))))
            gained = builder.model.add_variable(f"added_{site}", 0, largest - built, "Integer")
            builder.row(f"least_bays_{site}", [(gained, 1), (is_open, built - least)], ">=", 0)
            builder.row(f"most_bays_{site}", [(gained, 1), (is_open, built - largest)], "<=", 0)
            present: list[Terms] = [[(gained, -1), (is_open, -built)] for _ in crowd]
            for moment, visit in zip(*(it.tolist() for it in times.pairs()), strict=True):
                present[moment].append((builder.amounts[pairs[visit]], 1))
            for moment in np.flatnonzero(crowd > least):
                builder.row(f"bays_{site}_{moment}", present[moment], "<=", 0)
            added[slot] = gained
        return added

    def permit(self, problem: Problem, form: Formulation, sites: Indices, amounts: Counts) -> bool:
        starts, more = offsets(form.lengths), np.zeros(len(sites), np.int64)
        for place, slot in enumerate(np.searchsorted(form.sites, sites)):
            if times := self.moments[slot]:
                peak = times.present(amounts[starts[slot] : starts[slot + 1]]).max(initial=0)
                if peak > self.bays.most[sites[place]]:
                    return False
                more[place] = max(0, peak - self.bays.least[sites[place]])
        return problem.rules is None or not problem.rules.broken(sites, more)


def bay_rows(problem: Problem, form: Formulation, control: Control) -> BayRows:
    bays, kept = bays_in(problem), Columns.packed(form.lengths, form.customer, form.value)
    sites, found, entries = where(problem.allowed), [], 0
    chunks = spans(len(sites), sites_at_once(len(problem.counts)))
    made = control.map(lambda span: problem.source.details(sites[span]), chunks, "listing visits")
    for span, (columns, _, stops) in zip(chunks, made, strict=True):
        assert stops is not None
        for slot in range(span.start, span.stop):
            customers = kept.column(slot)[0]
            pairs = find_pairs(columns, np.full(len(customers), slot - span.start), customers)
            times = None
            if bays.built[sites[slot]] < UNLIMITED:
                times = moments(stops.arrival[pairs], stops.stay[pairs], bays.period)
                entries += int(times.present(np.ones(len(pairs), np.int64)).sum())
            found.append(times)
        if entries > ENTRIES_A_PAIR * MOST_PAIRS:
            raise InputError(
                f"The plain MIP takes at most {ENTRIES_A_PAIR * MOST_PAIRS:,} entries in the rows "
                f"that count who is in the bays, and this instance has more. {WAY_ROUND}"
            )
    require_room(len(kept.value) + entries // ENTRIES_A_PAIR, len(kept.value))
    # It may go to another process, which has no use for the sources that `bays` holds.
    return BayRows(replace(bays, totals=None, replayed=None), found)
