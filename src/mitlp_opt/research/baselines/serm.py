"""Sites by the visits that the network predicts around them, and a check of its predictions."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mitlp_opt.core.arrays import Counts, Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.extras import require
from mitlp_opt.core.memory import require_memory
from mitlp_opt.research.baselines.evidence import (
    SPACING,
    CheckinLog,
    Evidence,
    Unsupported,
    best_apart,
    city_and_sites,
    density,
    require_positive,
    target_category,
)
from mitlp_opt.research.baselines.serm_sequences import Sequences, make_sequences

_CELL_SIZE = 200.0
_EPOCHS = 4
_HELD_BACK = 0.2


class Accuracy(NamedTuple):
    """The shares of held-back check-ins whose cell is guessed exactly."""

    checkins: int
    serm: float
    commonest: float  # always the city's most frequent cell
    own_commonest: float  # always that customer's


def serm(
    evidence: Evidence,
    k: int,
    seed: int,
    control: Control,
    *,
    visits: str = "category",
    cell_size: float = _CELL_SIZE,
    epochs: int = _EPOCHS,
    spacing: float = SPACING,
) -> Indices:
    """`visits` says whose predictions add up: the check-ins of the category, or all."""
    if visits not in ("category", "all"):
        raise InputError(f"`visits` must be 'category' or 'all', not {visits!r}")
    require_positive(cell_size=cell_size, epochs=epochs)
    city, xy = city_and_sites(evidence, k)
    data = make_sequences(evidence.log, cell_size)
    weight = data.weight
    if visits == "category":
        weight = weight * (data.category == target_category(evidence, city))
        if not weight[data.steps[data.steps >= 0] + 1].any():
            raise Unsupported(f"it needs check-ins of the category {evidence.category!r}")
    expected = np.zeros(len(data.cell_xy))
    with _predictions(data, data.weight, epochs, seed, control) as batches:
        for checkins, chances in batches:
            expected += np.einsum("i,ij->j", weight[checkins], chances)
    score = density(xy, data.cell_xy, expected, 2 * cell_size, control)
    return best_apart(xy, score, k, spacing, control)


def next_checkin_accuracy(
    log: CheckinLog,
    seed: int,
    control: Control,
    *,
    cell_size: float = _CELL_SIZE,
    epochs: int = _EPOCHS,
) -> Accuracy:
    """Train without the last fifth of each customer's check-ins, and predict those."""
    data = make_sequences(log, cell_size)
    sizes = np.bincount(data.user)
    from_end = np.cumsum(sizes)[data.user] - np.arange(len(data.user))
    held = from_end <= _HELD_BACK * sizes[data.user]
    if not held.any():
        raise Unsupported("it needs a customer with five check-ins that have positions")
    weight = data.weight * ~held
    guess = np.full(len(held), -1)
    with _predictions(data, weight, epochs, seed, control) as batches:
        for checkins, chances in batches:
            guess[checkins] = chances.argmax(axis=1)
    seen = csr_array((weight, (data.user, data.cell)))
    guesses = guess, seen.sum(axis=0).argmax(), seen.argmax(axis=1).ravel()[data.user]
    return Accuracy(int(held.sum()), *(float((each == data.cell)[held].mean()) for each in guesses))


@contextmanager
def _predictions(
    data: Sequences, weight: Floats, epochs: int, seed: int, control: Control
) -> Iterator[Iterator[tuple[Counts, Floats]]]:
    require("torch", "serm", "The baseline `serm`")
    from mitlp_opt.research.baselines.serm_network import NextPlace, one_thread

    terms = (int(data.user.max()) + 1) * len(data.cell_xy)
    require_memory(4 * terms, "A term for each customer and cell", "Use a larger `cell_size`.")
    with one_thread():
        network = NextPlace(data, seed)
        network.train(weight, epochs, control)
        yield network.predictions(control)
