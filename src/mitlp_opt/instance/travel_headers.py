"""What the headers of a travel table stand for: ids, travel, or something said of a place."""

import re
from collections.abc import Mapping

from mitlp_opt.instance import names
from mitlp_opt.instance.names import bare_key, fits
from mitlp_opt.instance.schema import TRAVEL_COLUMNS

_SITES = (
    "site",
    "facility",
    "candidate",
    "depot",
    "clinic",
    "store",
    "station",
    "warehouse",
    "hospital",
)
_CUSTOMERS = ("customer", "demand", "demandpoint", "point", "client", "incident", "village")
_ORIGINS = ("from", "origin", "source", "src", "input", "start")
_DESTINATIONS = ("to", "destination", "dest", "dst", "target", "end")
_ENDINGS = ("", "name", "oid", "id", "index", "s")  # in order of preference
ROLES = {
    role: tuple(word + ending for word in words for ending in _ENDINGS)
    for role, words in (
        ("site", _SITES),
        ("customer", _CUSTOMERS),
        ("from", _ORIGINS),
        ("to", _DESTINATIONS),
    )
}
_ROLE_OF = {key: role for role, keys in ROLES.items() for key in keys}
SITE_WORDS = "|".join((*_SITES, "school", "hub", "plant", "option"))

_MODE = r"(travel|drive|driving|walk|walking|truck|car|bike|transit|road|network)?"
_TIME = rf"(total)?{_MODE}(times?|durations?|min(ute)?s?|sec(ond)?s|hours)"
_DISTANCE = rf"(total)?({_MODE}(dist(ances?)?|length|(kilo)?met(re|er)s|km|miles|feet)|cost)"
_WITH_UNIT = (
    r"(in)?(min(ute)?s?|s|sec(ond)?s?|h|hrs?|hours|m|km|mi|miles|ft|feet|(kilo)?met(re|er)s|p\d+)?"
)
# The headers of a column of travel, in order of preference.
TRAVEL = ("travel" + _WITH_UNIT, "traveltimep50", _TIME + _WITH_UNIT, _DISTANCE + _WITH_UNIT)

ROW_NUMBERS = r"objectid\d*|oid|fid|featureid|index|row|unnamed\d+"
CODES = rf"(.*_)?(id|name|code|no|nr|number)|geoid\d*|{ROW_NUMBERS}|taz|zip|postcode"
IDS = rf"{CODES}|zone|tract|block|cell|place|town|city|location|label"
# Tables of places often have these, and no place is called so.
REMARKS = r"notes?|remarks?|comments?|description|address|geometry|wkt"
STATISTICS = (
    r"year|z|elev(ation)?(_m)?|altitude|(shape|land)?area(_?(ha|m2|km2|sq.*))?|shapeleng(th)?"
    r"|.*density|.*income|.*_(pct|rate|share)|(n|num|pct|avg|mean|median)_[a-z]{3}.*"
    r"|size|min(imum)?|max(imum)?|average|mean|nearest|closest"
    r"|jobs|schools|age|slope|rainfall|score|rank|priority|rent"
)
_OF_AN_AXIS = r"(coord(inate)?|point|pos(ition)?|cent(roid|er|re)|inside|utm|m)"
_AXES = {
    "lon": r"(.*_)?(lon|long|lng|longitud[eo]?)(_.*)?|(intpt|cent)lon\d*|gps[ex]|längen?(grad)?",
    "lat": r"(.*_)?(lat|latitude?)(_.*)?|(intpt|cent)lat\d*|gps[ny]|breiten?(grad)?",
    "x": rf"{_OF_AN_AXIS}*x{_OF_AN_AXIS}*|.*easting.*",
    "y": rf"{_OF_AN_AXIS}*y{_OF_AN_AXIS}*|.*northing.*",
}


def role_of(header: object) -> str | None:
    return _ROLE_OF.get(bare_key(str(header)))


def names_time(header: str) -> bool:
    return fits(header, r".*(time|duration|dauer|zeit).*|tt|t")


def names_travel(header: str) -> bool:
    return any(re.fullmatch(it, bare_key(header)) for it in TRAVEL)


def described_column(header: str, mapping: Mapping[str, str]) -> str | None:
    """The column of the customers or of the sites that a header holds, or may well hold."""
    for column, given in mapping.items():
        if given and bare_key(given) == bare_key(header):
            return column
    for table in ("customers", "sites"):
        found = names.column_of_header(header, table, TRAVEL_COLUMNS[table])
        if found not in (None, "id", "geometry"):
            return found
    worded = {it: f"(.*_)?{it}(_.*)?" for it in ("capacity", "cost")}
    patterns = {**worded, **_AXES, "count": names.AMOUNTS, "existing": names.TELLS_STATUS}
    return next((it for it, pattern in patterns.items() if fits(header, pattern)), None)
