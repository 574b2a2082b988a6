"""What a reader would call a site."""

import re
from collections.abc import Mapping
from typing import Any

from mitlp_opt.core.arrays import Counts, Indices
from mitlp_opt.core.names import real_name
from mitlp_opt.instance.data import Sites
from mitlp_opt.tables.table import cell_text, header_key

ADDRESS = "name", "street", "locality"
_MERE_NUMBER = re.compile(
    r"(site-|facility[ -]|node/|way/|relation/)?([\d~.-]+|(?=.*\d)[\da-f-]{12,})( \(existing.*)?"
)


def name_and_locality(site: Mapping[str, Any]) -> tuple[str, str | None]:
    """An id that is a word says more than a street. No locality is given twice."""
    own = None if _MERE_NUMBER.fullmatch(site["id"]) else site["id"]
    given, street, locality = (real_name(cell_text(site.get(it))) for it in ADDRESS)
    name = given or own or street or (f"Near {locality}" if locality else site["id"])
    return name, None if not locality or locality.casefold() in name.casefold() else locality


def names_in_a_sentence(sites: Sites, rows: Indices | Counts) -> list[str]:
    """Such as "CG-4 in La Massana" and "one near Canillo", with no comma to confuse a list."""
    some, names = sites.take(rows), []
    for at, site_id in enumerate(some.ids):
        site = {header_key(header): it[at].as_py() for header, it in some.others.items()}
        name, locality = name_and_locality(site | {"id": site_id})
        name = f"one near {name[5:]}" if name == f"Near {site.get('locality')}" else name
        names.append(f"{name} in {locality}" if locality else name)
    return names
