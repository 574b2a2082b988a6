"""The protocols: what is kept for the test, and what is left to learn from."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Mask
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.settings import Category
from mitlp_opt.research.evaluation.defaults import TEST_CUSTOMERS
from mitlp_opt.research.learning.defaults import BY_DATE, PAPER
from mitlp_opt.research.learning.folds import date_cuts, members, unopened
from mitlp_opt.research.learning.survey import Survey


class Split(NamedTuple):
    protocol: str
    category: Category
    repeat: int
    seed: int  # for all that is random after the split
    targets: Mask  # by facility
    hidden: Mask  # by facility
    test_people: Mask | None  # by customer, under `paper`
    cut: float | None  # the first day of the test, under `by-date`

    @property
    def name(self) -> tuple[str, str, int]:
        return self.protocol, self.category.name, self.repeat

    def surveys(self, whole: Survey) -> tuple[Survey, Survey]:
        """What is learned from, and what the prediction is made from."""
        if self.test_people is not None:
            return whole.among(~self.test_people), whole.among(self.test_people)
        visible = whole.without(self.hidden)
        return visible, visible


def make_split(
    survey: Survey, protocol: str, category: Category, test_share: float, seed: int, repeat: int
) -> Split:
    """It depends on ids and dates, and on no position."""
    for_split, for_rest = np.random.default_rng([seed, repeat]).spawn(2)
    ours, least = members(survey, category), 2 if protocol == PAPER else 3
    if ours.sum() < least:
        raise InputError(
            f"`{protocol}` needs {least} facilities of the category {category.name!r} at least, "
            f"and there are {ours.sum()}."
        )
    head = protocol, category, repeat, int(for_rest.integers(2**31))
    if protocol == PAPER:
        people = len(survey.data.customers.ids)
        tested = for_split.permutation(people) < max(1, round(TEST_CUSTOMERS * people))
        return Split(*head, ours, np.zeros_like(ours), tested, None)
    if protocol == BY_DATE:
        (cut,) = date_cuts(survey, category, np.array([1 - test_share]))
        targets = ours & (survey.places.opened >= cut)
        return Split(*head, targets, unopened(survey, category, cut), None, cut)
    count, hidden = int(ours.sum()), np.zeros_like(ours)
    hidden[ours] = for_split.permutation(count) < np.clip(round(test_share * count), 1, count - 2)
    return Split(*head, hidden, hidden, None, None)
