"""A city with served peers. Its columns hold each pair's best case over all groups."""

import numpy as np

from mitlp_opt.city.city import City
from mitlp_opt.core.arrays import Columns, Counts, Floats, Indices
from mitlp_opt.core.control import Control
from mitlp_opt.demand.paper.peers import Catchment, PeerTerms, ServedPeers
from mitlp_opt.demand.paper.source import PaperSource
from mitlp_opt.instance.data import Customers
from mitlp_opt.instance.settings import Category, Settings
from mitlp_opt.problem.columns import Stops


class BestCaseSource(PaperSource):
    """No group gives a pair more than its value here, so every linear bound holds."""

    def __init__(
        self,
        city: City,
        customers: Customers,
        category: Category,
        settings: Settings,
        control: Control,
        capacity: Counts,
    ) -> None:
        super().__init__(city, customers, category, settings, control)
        self._most_peers = np.clip(capacity, 1, len(customers.ids)) - 1
        self._degree = np.diff(city.friends.start)
        self._peerless = self._terms._replace(friends_weight=0.0, conflict_weight=0.0)

    def served_peers(self) -> ServedPeers:
        terms = self._terms
        peer_terms = PeerTerms(
            self._people.stay,
            self._city.friends,
            terms.friends_weight,
            terms.friends_smoothing,
            terms.conflict_weight,
            terms.conflict_smoothing,
            terms.longest_stay,
            self.scale,
            self.reward,
        )
        return ServedPeers(peer_terms, self._catchment)

    def pair_source(self) -> None:
        return None  # a pair's best case depends on the length of its whole column

    def off_route_terms(self, site: int, group: Indices) -> Floats:
        terms, catchment = super().off_route_terms(site, group), self._catchment(site)
        terms[1:] = self.served_peers().friends_and_conflict(catchment, group)
        return terms

    def _utilities(self, sites: Indices) -> Columns:
        return self._utilities_and_stops(sites)[0]

    def _utilities_and_stops(self, sites: Indices) -> tuple[Columns, Stops]:
        columns, stops = self._search(sites, self._peerless, keep_stops=True)
        lengths = columns.lengths
        most_peers = np.repeat(np.minimum(self._most_peers[sites], lengths - 1), lengths)
        effect = self._best_effect(self._degree[columns.customer], most_peers)
        return columns._replace(value=columns.value + (stops.travel > 0) * effect), stops

    def _catchment(self, site: int) -> Catchment:
        columns, stops = self._search(np.array([site], np.int32), self._peerless, keep_stops=True)
        catchment = Catchment(columns.customer, columns.value, stops.arrival, stops.travel > 0)
        return catchment.only(np.argsort(catchment.customer, kind="stable"))

    def _best_effect(self, degree: Counts, most_peers: Counts) -> Floats:
        """The most that friends and conflict can add together, over every number of peers.

        At best no stay overlaps. Both terms then rise while each new peer is a friend. From there
        their sum has at most one turning point, so the best is beside it or at an end.
        """
        terms = self._terms
        friends = np.minimum(degree, most_peers)
        gain, loss = terms.friends_weight * (friends + 1), terms.conflict_weight
        one, other = terms.friends_smoothing, terms.conflict_smoothing
        sizes: list[Counts | Floats] = [friends, most_peers]
        if one != other:
            with np.errstate(divide="ignore", invalid="ignore"):
                turn = (loss**0.5 * one - gain**0.5 * other) / (gain**0.5 - loss**0.5)
            turn = np.clip(np.nan_to_num(turn), friends, most_peers)
            sizes += [np.floor(turn), np.ceil(turn)]
        best: Floats = np.max([gain / (n + one) - loss / (n + other) for n in sizes], axis=0)
        return best

    def _ceiling(self, peers: Floats) -> Floats:
        effect = self._best_effect(np.full(len(peers), self._degree.max()), self._most_peers)
        utility = self._people.own_appeal.max() + effect
        ceiling: Floats = (utility + 1e-12 + self.reward) * self.scale  # above any rounding
        return ceiling
