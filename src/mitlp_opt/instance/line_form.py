"""An instance of points with no roads and no matrix, whose travel is in straight lines."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from mitlp_opt.city.city import OFF_ROAD
from mitlp_opt.city.projection import LON_LAT, PLANAR, share_in_area_of_use
from mitlp_opt.core.arrays import Floats, Mask, box_round
from mitlp_opt.core.defaults import LEAST_PEOPLE
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import STRAIGHT_LINES, Finding, left_out
from mitlp_opt.instance.data import Customers, Existing, Sites, StraightLines
from mitlp_opt.instance.facilities import facility_ids, read_kinds, with_positions
from mitlp_opt.instance.names import RESPONDENT, fits
from mitlp_opt.instance.points import read_listed_people, without_nobody
from mitlp_opt.instance.positions import Frame, Points, look_like_degrees, read_points
from mitlp_opt.instance.reader import has_pair, missing
from mitlp_opt.instance.schema import Tables
from mitlp_opt.instance.settings import Settings, name_key
from mitlp_opt.instance.travel_form import listed_sites, unlike_ids
from mitlp_opt.instance.travel_headers import REMARKS
from mitlp_opt.instance.travel_pairs import holds_words
from mitlp_opt.tables.numbers import read_numbers
from mitlp_opt.tables.table import Table

_PEOPLED = (-56, 72)  # the latitudes between which all but a few thousand people live
_OFF_AFRICA = 4  # degrees from (0, 0), within which there is no land
_OF_A_PLACE = r"(village|town|city|settlement|place|zone|tract|block|cell|ward)(name|id|code)?"
_MARGIN = 20_000.0  # metres round the points, at least, within which a site is among them
_FEWEST_FOR_A_STRAY = 5
_STRAY, _LEAST_STRAY = 10, 1.0  # times as far out as nine in ten of the points, and in degrees


def read_lines(
    tables: Tables, crs: str | None, settings: Settings, circuity: float
) -> tuple[Sites, Customers, StraightLines, Existing | None]:
    warnings = tables.warnings
    everyone = _places(tables, "points")
    frame = Frame(everyone, crs, for_lines=True)
    if not tables.raster_files("points"):  # whose axes cannot be swapped or misnamed
        _refuse_degrees(everyone, frame)
        _refuse_unlikely(everyone, frame.own, crs)
    customers = without_nobody(everyone, warnings)
    people, departures = read_listed_people(customers, warnings)
    xy = frame.metres(customers, read_points(customers, crs))[people.ids.rows]

    name = "sites" if "sites" in tables else "points"
    if name == "sites":
        table = _places(tables, "sites")
        _require_among_the_points(table, frame, warnings)
    else:
        table = _impersonal(everyone)
    facilities = _facilities(tables, frame)
    table, standing = tables.split_existing(table, bool(facilities.rows), name)
    sites = listed_sites(table, frame, warnings)[0]
    existing = _existing(standing if standing.rows else facilities, sites, frame, warnings)

    content = StraightLines(xy, people.stay, circuity, name == "points")
    warnings.append(_straight_lines(content.words(settings), frame))
    return sites, people.as_customers(departures), content, existing


def _places(tables: Tables, name: str) -> Table:
    """With positions and ids."""
    table = tables.load(name)
    if not table.rows and table.columns:
        raise InputError(f"{table.label} has no rows.")
    if not has_pair(table):
        raise missing(table, tables.flag_name(name), "lon", "columns lon and lat, or x and y")
    table = tables.settled(_with_names(table, tables, name), name)
    numbers = pa.chunked_array([np.arange(1, table.rows + 1)])
    return table if "id" in table else replace(table, columns=table.columns | {"id": numbers})


def _with_names(table: Table, tables: Tables, name: str) -> Table:
    """Without an `id`, the likeliest column of codes or names that tells every row apart is it."""
    if "id" in table or "id" in tables.headers.get(name, {}):
        return table
    others = replace(table, columns=dict(table.others))
    may_be_people = name == "points" and _are_few(table).mean() > 0.5
    for header in sorted(table.others, key=unlike_ids):
        cells = table.others[header]
        is_likely = unlike_ids(header) < 3 or holds_words(others, header)
        is_likely &= not may_be_people or fits(header, _OF_A_PLACE)
        is_distinct = not cells.null_count and len(cells.unique()) == table.rows
        if is_likely and is_distinct and not fits(header, f"{REMARKS}|{RESPONDENT}"):
            return table.with_column("id", header, cells)
    return table


def _are_few(points: Table) -> Mask:
    """The rows that may stand for one person or household."""
    count = read_numbers(points, "count", 1)
    return (count > 0) & (count < LEAST_PEOPLE)


def _impersonal(points: Table) -> Table:
    """Reports repeat a site's other columns, which must then say nothing of a single person."""
    rows = pa.array(np.arange(points.rows), mask=_are_few(points))
    return replace(points, others={header: it.take(rows) for header, it in points.others.items()})


def _facilities(tables: Tables, frame: Frame) -> Table:
    table = tables.load("facilities")
    if table.rows and not has_pair(table):
        raise missing(table, "facilities", "lon", "columns lon and lat, or x and y")
    table = tables.settled(_with_names(table, tables, "facilities"), "facilities")
    if not (exists := tables.existing_rows(table, "facilities")).all():
        absent = int((~exists).sum())
        tables.warnings.append(left_out(table.label, absent, "facility", "that do not exist"))
    table = with_positions(table.select(exists), tables.warnings)
    if table.rows:
        _require_among_the_points(table, frame, tables.warnings)
    return table


def _existing(table: Table, sites: Sites, frame: Frame, warnings: list[Finding]) -> Existing | None:
    if not table.rows:
        return None
    names = facility_ids(table, np.arange(table.rows), sites.ids)
    table = replace(table, columns=table.columns | {"id": pa.chunked_array([names.tolist()])})
    standing, ids = listed_sites(table, frame, warnings)
    place, labels = read_kinds(table)
    kinds = np.array([name_key(label) for label in labels], object)[place][ids.rows]
    return Existing(replace(standing, cost=None), kinds, np.full(len(ids), OFF_ROAD, np.int32))


def _refuse_degrees(table: Table, frame: Frame) -> None:
    """As metres they would span a few streets. Only a toy does, and most lie round the origin."""
    values, system, _ = frame.own
    if system != PLANAR:
        frame.refuse_degrees(table, frame.own)
    elif not frame.crs and look_like_degrees(values, 360) and np.abs(values).max() > _OFF_AFRICA:
        raise InputError(
            f"{table.label}: columns x and y look like degrees, not metres. If they are longitudes "
            f"and latitudes, give --crs {LON_LAT}. If they are on a plane, give --crs {PLANAR}."
        )


def _refuse_unlikely(table: Table, points: Points, crs: str | None) -> None:
    """With no roads to hold them against, only the globe can show that positions are wrong."""
    _refuse_zeros(table, points, points.values)
    if points.crs not in (LON_LAT, PLANAR):
        versions = points.values, points.values[:, ::-1]
        as_given, as_swapped = (share_in_area_of_use(it, points.crs) for it in versions)
        if as_swapped > 0.5 > as_given:
            raise InputError(
                f"{table.label}: x and y seem to be swapped, since only then do they lie where the "
                "`crs` is used. x is the easting, or the longitude."
            )
    if points.crs != LON_LAT or crs is not None:
        return
    _refuse_strays(table, points)
    lon, lat = points.values.T
    is_polar = (lat < _PEOPLED[0]) | (lat > _PEOPLED[1])
    if is_polar.mean() > 0.5 and ((lon > _PEOPLED[0]) & (lon < _PEOPLED[1])).all():
        raise InputError(
            f"{table.label}: lon and lat seem to be swapped, since the points lie near a pole, at "
            f"latitude {np.median(lat):.0f}. If they do lie there, give --crs {LON_LAT}."
        )


def _refuse_strays(table: Table, points: Points) -> None:
    """A row far from the others, which one slip would explain, would take a site for itself."""
    if table.rows < _FEWEST_FOR_A_STRAY:
        return
    lon, lat = points.values.T
    middle = np.quantile(points.values, 0.5, axis=0, method="lower")

    def degrees_out(lon: Floats, lat: Floats) -> Floats:
        return np.asarray(np.hypot((lon - middle[0] + 180) % 360 - 180, lat - middle[1]))

    usual = np.quantile(degrees_out(lon, lat), 0.9, method="lower")
    is_far = degrees_out(lon, lat) > max(_STRAY * usual, _LEAST_STRAY)
    slips = (
        ("lon and lat were swapped", 0, (lat, lon)),
        ("its sign were changed", 0, (-lon, lat)),
        ("its sign were changed", 1, (lon, -lat)),
    )
    for slip, axis, mended in slips if is_far.any() else ():
        table.refuse(
            is_far & (degrees_out(*mended) <= max(2 * usual, _LEAST_STRAY / 2)),
            points.columns[axis],
            f"lies far from the other places, and would be among them if {slip}. Correct it, or "
            f"if it is right give --crs {LON_LAT}.",
        )


def _refuse_zeros(table: Table, points: Points, others: Floats) -> None:
    """A geocoder that fails often writes 0, 0, and one such row would draw a site out to sea."""
    is_zero, placed = np.asarray(~points.values.any(1)), others[others.any(1)]
    if points.crs == LON_LAT and len(placed) and np.abs(placed).max(1).min() > _OFF_AFRICA:
        problem = "is at sea, since lat is 0 too. Give the position, or remove the row."
        table.refuse(is_zero, points.columns[0], problem)


def _require_among_the_points(table: Table, frame: Frame, warnings: list[Finding]) -> None:
    points = read_points(table, frame.crs)
    frame.refuse_degrees(table, points)
    _refuse_zeros(table, points, frame.own.values)
    xy = frame.metres(table, points)
    frame.refuse_unplaced(table, points, xy)
    margin = max(_MARGIN, float(np.ptp(box_round(frame.xy), axis=0).max()))
    if hint := frame.swap_hint(table, points, margin):
        raise InputError(f"{table.label}: {hint}")
    if frame.crs is None and points.crs == LON_LAT:
        _refuse_strays(table, points)
    if not frame.share_inside(xy, margin):
        warnings.append(
            Finding(
                "far_from_the_points",
                "{label}: every row lies over {km:,.0f} km from the points. Is the `crs` right?",
                "Some sites lie over {km:,.0f} km from the people, and may be misplaced.",
                km=margin / 1000,
                private={"label": table.label},
            )
        )


def _straight_lines(how: str, frame: Frame) -> Finding:
    is_assumed = frame.own.crs == PLANAR and frame.crs is None
    assumed = " x and y have no coordinate system, so they are taken as metres on a plane."
    advice = (
        " That is wrong for feet, kilometres and Web Mercator. Name the system with --crs, such as "
        f"EPSG:32616, which GeoJSON needs too, or confirm the metres with --crs {PLANAR}."
    )
    return Finding(
        STRAIGHT_LINES,
        "Travel is measured {how}.{assumed}{advice}",
        "Travel is measured {how}.{assumed} Real journeys may differ, above all across water or "
        "hills.",
        how=how,
        assumed=assumed * is_assumed,
        advice=advice * is_assumed,
    )
