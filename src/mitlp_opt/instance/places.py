"""The `checkins` and `facilities` tables, which share their categories."""

import numpy as np

from mitlp_opt.arrays import Counts, Indices, Texts
from mitlp_opt.city.city import Checkins, Facilities
from mitlp_opt.city.network import key_pairs, pair_keys
from mitlp_opt.errors import InputError
from mitlp_opt.instance.people import People, warn_of_strangers
from mitlp_opt.instance.positions import Frame, read_points
from mitlp_opt.instance.settings import Settings, name_key
from mitlp_opt.instance.tables import Tables
from mitlp_opt.io.ids import MISSING, read_labels
from mitlp_opt.io.names import suggest
from mitlp_opt.io.numbers import read_whole_numbers
from mitlp_opt.io.table import Table


def read_places(
    tables: Tables, people: People, frame: Frame, settings: Settings
) -> tuple[Checkins, Facilities, tuple[str, ...]]:
    """Both tables in an order of their own, and the keys of their categories."""
    checkins, facilities = tables.read("checkins"), tables.read("facilities")
    checkins.required("category")
    facilities.required("category")
    labelled = [read_labels(table, "category") for table in (checkins, facilities)]
    keys = sorted({name_key(label) for _, labels in labelled for label in labels})
    number = {key: index for index, key in enumerate(keys)}
    visited, offered = (
        np.array([number[name_key(label)] for label in labels], np.int32)[place]
        for place, labels in labelled
    )
    return (
        _checkins(checkins, visited, people, tables.warnings),
        _facilities(facilities, offered, frame, settings, tables.warnings),
        tuple(keys),
    )


def _checkins(table: Table, category: Indices, people: People, warnings: list[str]) -> Checkins:
    """One row for each customer and category."""
    customer = people.find_travellers(table, "customer")
    known = customer != MISSING
    warn_of_strangers(table, {"customer": customer}, ~known, "check-in", warnings)
    counts = read_whole_numbers(table, "count", 1, least=0)[known] if "count" in table else None
    return total_checkins(customer[known], category[known], counts)


def total_checkins(customer: Indices, category: Indices, counts: Counts | None) -> Checkins:
    keys = pair_keys(customer, category)
    if counts is not None:
        order = np.argsort(keys)
        keys, counts = keys[order], counts[order]
    else:
        keys, counts = np.sort(keys), np.ones(len(keys), np.int64)
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    return Checkins(*key_pairs(keys[firsts]), np.add.reduceat(counts, firsts, dtype=np.float64))


def _facilities(
    table: Table, category: Indices, frame: Frame, settings: Settings, warnings: list[str]
) -> Facilities:
    xy, brand = np.empty((0, 2)), np.full(table.rows, "", object)
    if table.rows:
        points = read_points(table, frame.crs)
        frame.refuse_degrees(table, points)
        xy = frame.metres(table, points)
        margin = settings.competition_radius + settings.max_snap
        if not frame.share_inside(xy, margin):
            if hint := frame.swap_hint(table, points, margin):
                raise InputError(f"{table.label}: no facility is near the roads. {hint}")
            cause = frame.why_far(table, points, margin)
            warnings.append(f"{table.label}: no facility is near the roads. {cause}")
    if "brand" in table:
        place, labels = read_labels(table, "brand")
        brand = np.array([name_key(label) for label in labels], object)[place]
    warnings += unknown_brands(settings, brand)
    return in_order(Facilities(xy, category, brand))


def unknown_brands(settings: Settings, brand: Texts) -> list[str]:
    """Warnings. The name "" stands for the facilities without a brand."""
    brands = set(brand) - {""}
    return [
        f"model: no facility has the brand {name!r} of `brand_weights`.{suggest(name, brands)}"
        for name in settings.brand_weights
        if name and name not in brands
    ]


def in_order(facilities: Facilities) -> Facilities:
    """An order that the table's own does not change."""
    xy, category, brand = facilities
    order = np.lexsort((brand.astype(str), xy[:, 1], xy[:, 0], category))
    return Facilities(xy[order], category[order], brand[order])
