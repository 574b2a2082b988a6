import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from tests.support.problems import matrix_of
from tests.support.served import PlainServed
from tests.support.utilities import instance_of, random_city


@pytest.mark.parametrize("seed", range(25))
def test_every_group_has_the_plain_utilities_and_none_beats_the_best_case(seed):
    plain = PlainServed(seed)
    problem = plain.problem()
    best_case, (known, rest) = matrix_of(problem), problem.source.outline(Control())
    for site in range(4):
        assert np.flatnonzero(~np.isnan(best_case[site])).tolist() == plain.reachable(site)
        assert not (np.delete(best_case[site], known.column(site)[0]) > rest[site]).any()
        for group in plain.groups(site):
            customers = np.array(group[::-1], np.int32)
            found = problem.peers.utilities(site, customers)
            assert found[::-1] == pytest.approx(plain.utilities(site, group), abs=1e-9)
            values = problem.peers.values(site, customers)
            assert (values <= best_case[site, customers] + 1e-12).all()
            assert (values >= problem.source.floor).all()


@pytest.mark.parametrize("seed", range(25))
def test_the_best_case_is_the_best_over_every_number_of_peers(seed):
    problem = PlainServed(seed).problem()
    terms, (degree, most) = problem.peers.terms, np.mgrid[:12, :40].reshape(2, -1)
    expected = [
        max(
            terms.friends_weight * (min(friends, n) + 1) / (n + terms.friends_smoothing)
            - terms.conflict_weight / (n + terms.conflict_smoothing)
            for n in range(peers + 1)
        )
        for friends, peers in zip(degree, most, strict=True)
    ]
    assert problem.source._best_effect(degree, most) == pytest.approx(expected, abs=1e-14)


def test_someone_out_of_reach_has_no_utility():
    plain = PlainServed(4)
    found = [plain.problem().peers.utilities(site, np.arange(7)) for site in range(4)]
    assert np.isnan(found).any()
    for site, utilities in enumerate(found):
        assert np.flatnonzero(~np.isnan(utilities)).tolist() == plain.reachable(site)


def test_with_model_changes_a_copy_that_shares_the_city(fig1):
    changed = fig1.with_model(peers="served", service_reward=0)
    assert (changed.data.settings.peers, fig1.data.settings.peers) == ("served", "passing")
    assert changed.data.settings.reach == fig1.data.settings.reach
    assert changed.data.content is fig1.data.content


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"speed": 3}, "used in loading"), ({"peer": 1}, "peers"), ({"reach": 1}, "twice reach")],
)
def test_with_model_refuses_bad_settings(fig1, settings, message):
    with pytest.raises(mo.InputError, match=message):
        fig1.with_model(**settings)


def test_served_peers_need_every_count_to_be_one():
    city = random_city(0)
    city["people"]["u07"]["count"] = 3
    with pytest.raises(mo.InputError, match="'u07' has 3"):
        instance_of(city).with_model(peers="served")
    city["model"]["peers"] = "served"
    with pytest.raises(mo.InputError, match="'u07' has 3"):
        instance_of(city)
