import numpy as np
import pytest

from mitlp_opt.core.control import Control
from mitlp_opt.research.baselines.serm import next_checkin_accuracy, serm
from mitlp_opt.research.baselines.serm_sequences import make_sequences
from tests.research.baselines.cases import evidence_of, positions

torch = pytest.importorskip("torch", reason="needs the extra `serm`")

PLACES = [(300 + 500 * i, 1000, "cafe" if i == 4 else "bar") for i in range(5)]


def accuracy_on(checkins):
    return next_checkin_accuracy(evidence_of(PLACES, checkins).log, 0, Control())


def test_it_learns_a_pattern_that_needs_memory():
    # After place 0 comes 2 or 4, according to the place before.
    tour = [1, 0, 2, 3, 0, 4]
    accuracy = accuracy_on([(u, tour[(u + i) % 6], 9) for u in range(12) for i in range(20)])
    assert accuracy.checkins == 48 and accuracy.serm == 1
    assert max(accuracy.commonest, accuracy.own_commonest) < 0.4


def test_it_learns_from_the_hour():
    hours = np.random.default_rng(0).integers(0, 5, (30, 16))
    rows = [(u, hours[u, i - 1], hours[u, i]) for u in range(30) for i in range(1, 16)]
    assert accuracy_on(rows).serm > 0.9


def test_it_learns_habits_that_only_the_user_term_can_hold():
    # Each user's own place comes once in each sequence, so no earlier step gives it away.
    rows = [(u, 1 + u % 4 if i % 20 == 10 else 0, 9) for u in range(8) for i in range(91)]
    log = evidence_of(PLACES, rows).log
    assert next_checkin_accuracy(log, 0, Control()).serm == 1


def test_held_back_check_ins_are_not_learned():
    rows = [(u, 4 if i == 4 else i % 2, 9) for u in range(20) for i in range(5)]
    assert accuracy_on(rows).serm == 0


def test_sites_rank_by_predicted_visits_and_torch_is_left_as_it_was():
    evidence = evidence_of(PLACES, [(u, place, 9) for u in range(9) for place in (0, 1, 1, 4, 1)])
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    assert positions(evidence, serm(evidence, 1, 0, Control())) == [(2300, 1000)]
    assert positions(evidence, serm(evidence, 1, 0, Control(), visits="all")) == [(800, 1000)]
    assert torch.equal(state, torch.get_rng_state()) and threads == torch.get_num_threads()


def test_sequences_keep_to_one_customer_and_slots_tell_the_weekend():
    log = evidence_of(PLACES, [(0, 0, 9)] * 23 + [(1, 1, 9)] + [(2, 2, 9)] * 2).log
    log.weekday[:2], log.minute[2] = (5, -1), np.nan
    data = make_sequences(log, 200)
    assert [row[row >= 0].tolist() for row in data.steps] == [[*range(20)], [20, 21], [24]]
    assert data.slot[:3].tolist() == [33, 9, 48]
