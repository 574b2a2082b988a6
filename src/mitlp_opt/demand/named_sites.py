"""Sites that are asked for by name or by position, and not by id."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.names import POSITION_MARK, first_few, plain_text, suggest
from mitlp_opt.demand.build import category_of
from mitlp_opt.demand.existing import existing_of
from mitlp_opt.instance.data import InstanceData, Sites
from mitlp_opt.instance.query import Query
from mitlp_opt.tables.table import cell_text, header_key

_FARTHEST = 20_000.0  # metres; beyond it, a position is more likely a slip than a question
_AT_A_FACILITY, _AS_NEAR = 50.0, 0.01  # metres


def with_site_ids(data: InstanceData, query: Query) -> Query:
    """The query with ids alone in `require` and `exclude`."""
    if not query.require and not query.exclude:
        return query
    every_site = [data.sites, *([data.existing.sites] if data.existing else [])]
    known = {it for sites in every_site for it in sites.ids}
    if known.issuperset((*query.require, *query.exclude)):
        return query
    serving = []
    if data.existing:
        rows = existing_of(data, query, category_of(data, query)).rows
        serving = [data.existing.sites.take(rows)]
    return replace(
        query,
        require=site_ids([data.sites, *serving], query.require, "require"),
        exclude=site_ids([data.sites, *serving], query.exclude, "exclude"),
    )


def site_ids(tables: Sequence[Sites], words: Sequence[str], what: str) -> tuple[str, ...]:
    """Each word is an id, or else a name or a position. The first table is the candidates'.

    A word that is none of these is left for `find_sites` to refuse.
    """
    ids = {it for sites in tables for it in sites.ids}
    if ids.issuperset(words):
        return tuple(words)
    ids, named = set(map(plain_text, ids)), _ids_by_name(tables)

    def find(word: str) -> str:
        if plain_text(word) in ids:
            return word
        if len(found := named.get(_name_key(word), {})) > 1:
            raise InputError(
                f"{what}: {len(found):,} sites are named {word!r}. Give the id of the one that "
                f"you mean: {first_few(list(found))}."
            )
        if found:
            return next(iter(found))
        if (point := _position(word)) is not None:
            return _site_at(tables, point, what)
        if named:
            names = [name for sites in named.values() for name in sites.values()]
            hint = suggest(word, [*names, *ids])
            raise InputError(f"{what}: no site has the id or name {word!r}.{hint}")
        return word

    return tuple(map(find, words))


def nearest_site(sites: Sites, point: Floats, what: str) -> tuple[int, float]:
    """The candidate nearest to a position, and how many metres away it is."""
    if sites.xy is None or not len(sites.ids):
        raise InputError(f"{what}: the sites have no positions")
    if not (metres := _metres_from(sites, point)).min() <= _FARTHEST:
        order = ", in that order" * bool(_metres_from(sites, point[::-1].copy()).min() <= _FARTHEST)
        raise InputError(
            f"{what}: no candidate is within {_FARTHEST / 1000:g} km of {point[0]:.10g}, "
            f"{point[1]:.10g}. Give {' and '.join(sites.position)}{order}."
        )
    return int(metres.argmin()), float(metres.min())


def _site_at(tables: Sequence[Sites], point: Floats, what: str) -> str:
    """A facility is meant only by its own position, so that none is closed by a rough one."""
    ids = np.concatenate([sites.ids for sites in tables])
    metres = np.concatenate([_metres_from(sites, point) for sites in tables])
    metres[(np.arange(len(ids)) >= len(tables[0].ids)) & (metres > _AT_A_FACILITY)] = np.inf
    if not metres.min(initial=np.inf) <= _FARTHEST:
        nearest_site(tables[0], point, what)
    if len(nearest := ids[metres <= metres.min() + _AS_NEAR]) > 1:
        raise InputError(
            f"{what}: {len(nearest):,} sites are equally near {point[0]:.10g}, {point[1]:.10g}. "
            f"Give the id of the one that you mean: {first_few(list(nearest))}."
        )
    return str(nearest[0])


def _metres_from(sites: Sites, point: Floats) -> Floats:
    if sites.xy is None:
        return np.full(len(sites.ids), np.inf)
    plane, xy = sites.plane, point[None]
    metres = np.hypot(*(sites.xy - (plane.metres(xy, plane.given_crs) if plane else xy)).T)
    return np.where(np.isnan(metres), np.inf, metres)


def _position(word: str) -> Floats | None:
    with suppress(ValueError):
        if word.startswith(POSITION_MARK) and len(numbers := word[1:].split()) == 2:
            return np.array(numbers, np.float64)
    return None


def _name_key(name: str) -> str:
    return plain_text(name).casefold()


def _ids_by_name(tables: Sequence[Sites]) -> dict[str, dict[str, str]]:
    """The ids of the sites that have each name, and how each spells it."""
    named: dict[str, dict[str, str]] = defaultdict(dict)
    for sites in tables:
        for header in (it for it in sites.others if header_key(it) == "name"):
            for site, cell in zip(sites.ids, sites.others[header].to_pylist(), strict=True):
                if name := cell_text(cell):
                    named[_name_key(name)][site] = name
    return named
