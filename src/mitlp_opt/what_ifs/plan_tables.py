"""Several plans side by side."""

from collections.abc import Mapping

from mitlp_opt.api.result import Result
from mitlp_opt.api.tabulated import Sheet


def changes(result: Result, before: Result | None) -> dict[str, list[str]]:
    """The result's sites, most valuable first, and how they differ from those of `before`."""
    now = _ids(result)
    earlier = _ids(before) if before is not None and result.has_plan else {}
    return {
        "sites": list(now),
        "opened": [site for site in now if site not in earlier],
        "closed": [site for site in earlier if site not in now],
    }


def sites_sheet(key: str, results: Mapping[int, Result]) -> Sheet:
    """Every result's `sites` table, with its number under `key`."""
    rows = [{key: n} | row for n, result in results.items() for row in result.rows("sites")]
    return Sheet(list(rows[0]) if rows else [key, "id"], rows)


def _ids(result: Result) -> dict[str, None]:
    return dict.fromkeys(row["id"] for row in result.rows("sites"))
