"""The one table of names: the headers that are read as a column, and those that only may be it."""

import difflib
import re
from collections.abc import Collection, Mapping
from functools import lru_cache

from mitlp_opt.tables.table import header_key

# Each column, with the other headers that are taken for it if none has its own name.
Columns = Mapping[str, tuple[str, ...]]

POSITION: Columns = {"lon": ("long",), "lat": (), "x": ("easting",), "y": ("northing",)}
SHAPE: Columns = {"geometry": ("geom", "the_geom", "wkt", "shape", "coordinates")}
PLACE: Columns = {**POSITION, **SHAPE}
BAY_COLUMNS = ("bays", "min_bays", "max_bays", "bay_cost", "open", "hours")
DEPART = ("departure", "departure_time", "start_time", "started_at", "pickup_datetime")
_PEOPLE = ("population", "pop", "people", "persons", "residents", "inhabitants")
_LIMITS: Columns = dict.fromkeys(("capacity", *BAY_COLUMNS, "min_load"), ())
# They are read only if a market is asked about, and until then are the user's own columns.
MARKET: Columns = {"attraction": (), "own": ()}

POINTS: Columns = {
    "id": ("point", "point_id"),
    "node": (),
    **PLACE,
    "count": (*_PEOPLE, "weight", "demand", "flow"),
    "depart": DEPART,
    **dict.fromkeys(("date", "window", "stay", "off_road"), ()),
}
SITES: Columns = {
    "id": ("site", "site_id"),
    "node": (),
    **PLACE,
    "cost": (),
    **_LIMITS,
    **MARKET,
    "existing": (),
    "off_road": (),
}
FACILITIES: Columns = {
    "id": ("facility", "venue", "venue_id"),
    "node": (),
    **PLACE,
    **dict.fromkeys(("category", "brand", "off_road"), ()),
    **_LIMITS,
    **MARKET,
    "bays": ("ports", "plugs"),
    "existing": (),
}

PLACES = ("sites", "facilities")
CARRIED = (*PLACES, "points", "customers")  # whose other columns come through to results
LISTS = (*CARRIED, "zones")  # a row for each place, and perhaps for totals
GIVEN = "given_"  # goes before another column's header, where that alone means something else
SAME_TABLE = {"counts": "customers", "candidates": "sites", "matrix": "travel"}

# Columns whose absence changes the answer and raises no error. A slip in their name is forgiven.
_OPTIONAL = (
    *("length", "oneway", "directed", "minutes", "speed", "through"),
    *("capacity", "bonus", "cost", "stay", "count", "arrive", "times", "brand"),
    *("min_bays", "max_bays", "bay_cost", "window", "existing", "min_load"),
)
_SPELLINGS = {
    "length": ("lengthm", "lengthmetres", "lengthmeters"),
    "stay": ("staymin", "staymins", "stayminutes"),
    "arrive": ("arrival", "arrivaltime", "arrivetime"),
    "capacity": ("capacities",),
    "window": ("windowmin", "windowminutes"),
}
_UNRELATED = r".*countr.*|county|account|amount|coast"

# The patterns below are of a header's key, or of its words joined by `_`.
_COUNTED = (
    r"(people|persons?|residents?|inhabitants?|patients?|students?|pupils?|children|households?"
    r"|hh|dwellings?|homes|customers|clients|users|voters|visits|visitors|calls|cases|incidents"
    r"|orders|trips|demand|weights?|einwohner(zahl)?|habitant[es]+|poblaci[oó]n)"
)
# These are as often only a statistic, or said of a pair, so an instance's are not in doubt.
_AMOUNT = (
    r"(families|beneficiaries|employees|workers|births|kids|elderly|quantity|qty|volume|sales"
    r"|ton(ne)?s|pallets|deliveries|bev(ö|oe?)lkerung|popula[cç][aã]o|popolazione|abitanti|inwoners)"
)
_HOW_MUCH = r"(n|no|nr|nb|num|number|count|tot|total|sum|est|daily|weekly|monthly|annual)(of)?"
AMOUNTS = (
    rf"({_HOW_MUCH}|avg|average|yearly)?({_COUNTED}|{_AMOUNT})"
    r"(in)?(t|kg|m3|units|ton(ne)?s|pallets)?((per|a)?(hour|day|week|month|year))?"
)
_LOAD = r"(load|cap|capacity|demand|served|workload|volume|throughput|enroll?ment|size)"
# Such a header may well hold the column, and without it the plan would be for other people or
# other sites. So it is refused until it is mapped or the column is turned off.
_IN_DOUBT = {
    "length": r"length(in)?(km|kilomet(re|er)s|ft|feet|mi|miles)",
    "stay": r"stay(in)?(h|hrs|hours|sec|secs|seconds)",
    "count": "weight",
}
_IN_DOUBT_IN_LISTS = _IN_DOUBT | {
    "count": (
        rf"({_HOW_MUCH}|of)?{_COUNTED}({_HOW_MUCH}|\d\d\d*)?|(customer|client|user|head)count|n"
        r"|(tot(al)?)?pop(\d.*|tot.*|est.*|count|size|n)?|(.*_)?pop(_.*)?|.*population.*"
        r"|demand_(?!(point|node|zone|id|oid|name|index)).*"
    ),
    "capacity": rf"max(imum)?({_LOAD}|{_COUNTED})|(total|site|facility|daily)capacity"
    r"|supply|cap|cap(acity)?(max(imum)?|limit)",
    "min_load": rf"min(imum)?({_LOAD}|{_COUNTED})|{_LOAD}min(imum)?",
}
_ANY_CAPACITY = r".*capacity.*|kapazit(ä|ae?)t|capaci(t[eéà]|dade?|teit)"
# An export was not written for us, so more of its headers are in doubt than of an instance's.
_IN_DOUBT_IN_EXPORTS = {
    "count": r"(trip|person|total)s?count|weight|demand|volume|(n|num)?(trips|people|persons)",
    "customer": r"customer(name|no|nr|number|code|key)",
    "depart": r"(start|date)?time|timestamp|startedat|.*depart(?!ment).*|.*pickup(date)?time",
    "capacity": _ANY_CAPACITY,
    "cost": r".*costs?",
    "length": r"(link|road|edge|seg(ment)?|shape)?(len(g|gth)?|dist(ance)?)(k?m|ft|mi.*)?",
    "oneway": r".*(oneway|twoway).*|(traf(fic)?|travel)?dir(ection|flag)?|isdirected|bidirectional",
}
RESPONDENT = r"(.*_)?respondent(_.*|id|no|nr|number|name)?"  # each row is one person, weighted
UNITS = {"length": "in metres", "stay": "in minutes"}

# Whether a place exists. ArcGIS's FacilityType has 0 for a candidate, 1 for a facility that is
# required, 2 for a competitor and 3 for a candidate that it chose.
EXISTS = (
    *("existing", "exists", "exist", "built", "open", "opened", "current", "required", "fixed"),
    *("operational", "operating", "active", "in operation", "in service", "in use", "mandatory"),
)
DOES_NOT_EXIST = (
    *("candidate", "new", "proposed", "planned", "potential", "possible", "optional", "future"),
    *("chosen", "closed"),
)
ASKS_IF_IT_EXISTS = (
    r".*exist.*|(is|already|must)?(built|open|opened|required|fixed|current|operational|forced?)"
    r"|mandatory|predefined|(is)?(new|candidate)|facilityty(pe)?|(site|facility)?status"
)
OWN_STATUS = (
    r"(site|facility|is|already|must)?"
    r"(status|ty(pe)?|exist(s|ing)?|built|open(ed)?|required|operational|new|candidate)"
)
TELLS_STATUS = rf"{ASKS_IF_IT_EXISTS}|.*(status|type|kind|role|stage|phase)|state|class"


@lru_cache(1 << 16)  # a matrix has thousands of headers, and each is looked at many times
def bare_key(header: str) -> str:
    """The key without punctuation: `Length (m)` and `length_m` are alike."""
    return re.sub(r"\W", "", header_key(header))


def status_word(cell: str) -> str:
    """`Existing clinic` and `New site` say what their first words do."""
    first = re.match(r"(existing|new|proposed|planned|candidate|potential)\b", cell.casefold())
    return first[0] if first else cell.casefold()


def fits(header: str, pattern: str) -> bool:
    """Whether the pattern is that of the header's key, or of its words: `Pop65Plus` is also
    `pop_65_plus`.
    """
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", header).casefold())
    return any(re.fullmatch(pattern, it) for it in (bare_key(header), "_".join(words)))


def misspelt(header: str, columns: Columns) -> str | None:
    """The optional column whose name it is, but for a plural, swapped letters or, in a name too
    long to become another word, one wrong letter.
    """
    key = bare_key(header)
    for column in (it for it in columns if it in _OPTIONAL):
        name = header_key(column)
        spellings = (*_SPELLINGS.get(column, ()), *map(header_key, columns[column]))
        if key in (name, f"{name}s", f"{name}es", *spellings):
            return column
        is_alike = key[:1] == name[0] and abs(len(key) - len(name)) <= 1 and key.isalpha()
        if is_alike and key != "time" and not re.fullmatch(_UNRELATED, key):
            is_near = len(name) > 5 and difflib.SequenceMatcher(None, key, name).ratio() >= 0.83
            # `max_bays` is two letters from `min_bays`, and `max_load` from `min_load`.
            if sorted(key) == sorted(name) or (is_near and key[:3] not in ("min", "max")):
                return column
    return None


def doubted(header: str, table: str, absent: Collection[str], is_export: bool) -> str | None:
    """The absent column that the header may well hold."""
    rules = [*(_IN_DOUBT_IN_LISTS if table in LISTS else _IN_DOUBT).items()]
    if is_export and not re.fullmatch(_UNRELATED, bare_key(header)):
        rules += [("count", f"(tot(al)?)?pop.*|{AMOUNTS}")] if table in LISTS else []
        rules += [(it, re.escape(bare_key(header))) for it in _nearly(header, absent)]
        rules += _IN_DOUBT_IN_EXPORTS.items()
        # Open data on what exists has capacities in kilowatts, beds and much else.
        rules = [it for it in rules if table != "facilities" or it[1] != _ANY_CAPACITY]
    found = next(
        (it for it, pattern in rules if _is_asked(it, absent) and fits(header, pattern)), None
    )
    return found if found in absent else None


def _is_asked(column: str, absent: Collection[str]) -> bool:
    """A least load that is turned off is still not a capacity."""
    return column in absent or column == "min_load"


def _nearly(header: str, absent: Collection[str]) -> list[str]:
    decisive = [it for it in absent if it in _IN_DOUBT_IN_EXPORTS and it != "depart"]
    return difflib.get_close_matches(bare_key(header), decisive, 1, 0.8)


def mentioned(header: str, absent: Collection[str]) -> str | None:
    """The absent column whose name begins the header, or is one of its words: `capacity_kw`."""
    if re.fullmatch(_UNRELATED, bare_key(header)):
        return None
    optional = (it for it in absent if it in _OPTIONAL)
    return next((it for it in optional if fits(header, f"{it}.*|.*_{it}(_.*)?")), None)


def column_of_header(header: str, table: str, columns: Columns) -> str | None:
    """The column that a header holds, or may well hold, whatever else the table has."""
    key = header_key(header)
    own = (it for it, others in columns.items() if key in map(header_key, (it, *others)))
    return next(own, None) or misspelt(header, columns) or doubted(header, table, columns, False)
