"""From saved runs to tidy rows. Here each run is held against the others of its case."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from mitlp_opt.api.reporting import FalseBound
from mitlp_opt.model.problem import OPTIMAL_GAP, relative_gap
from mitlp_opt.studies.design import Case, Record, Run, Variant, settings_text

_TEXT, _FIGURE, _COUNT, _FLAG = "object", "float64", "Int64", "boolean"
COLUMNS = {
    "case": _COUNT,
    "grid": _TEXT,
    "instance": _TEXT,
    "synthetic": _FLAG,
    "seed": _COUNT,
    **dict.fromkeys(("category", "model", "size", "peers"), _TEXT),
    "service_reward": _FIGURE,
    **dict.fromkeys(("customers", "candidates", "k"), _COUNT),
    **dict.fromkeys(("capacity", "target_load", "load"), _FIGURE),
    **dict.fromkeys(("method", "base_method", "switches", "status"), _TEXT),
    **dict.fromkeys(("objective", "bound"), _FIGURE),
    "proved": "bool",
    **dict.fromkeys(("gap", "gap_low", "gap_high", "gain"), _FIGURE),
    **dict.fromkeys(("popularity", "popularity_gap"), _FIGURE),
    "served": _COUNT,
    **dict.fromkeys(("served_gap", "claimed", "overclaim"), _FIGURE),
    "sites_changed": _COUNT,
    **dict.fromkeys(("seconds", "memory"), _FIGURE),
    **dict.fromkeys(("version", "sites", "warnings", "error"), _TEXT),
}


def make_rows(
    plan: Sequence[tuple[Case, Sequence[Run]]], records: Mapping[str, Record]
) -> pd.DataFrame:
    """In the order of the spec, whatever the order in which the runs ended."""
    rows = []
    for number, (case, runs) in enumerate(plan):
        finished = [(run, records[run.key]) for run in runs if run.key in records]
        for row in _case_rows(case, finished):
            rows.append([number, *(row.get(name) for name in list(COLUMNS)[1:])])
    return pd.DataFrame(rows, columns=list(COLUMNS), dtype=object).astype(COLUMNS)


def _case_rows(case: Case, finished: Sequence[tuple[Run, Record]]) -> Iterator[dict[str, Any]]:
    records = [record for _, record in finished]
    plans = [record for record in records if record.get("objective") is not None]
    bound = min((it["bound"] for it in records if it.get("bound") is not None), default=None)
    top = max((plan["objective"] for plan in plans), default=None)
    proved, reference = False, None
    if top is not None:
        # Of plans that tie, the first with a bound: rounding must not pick the reference.
        tied = [plan for plan in plans if relative_gap(plan["objective"], top) <= OPTIMAL_GAP]
        reference = min(tied, key=lambda plan: plan["bound"] is None)
        if bound is not None:
            if relative_gap(bound, top) > OPTIMAL_GAP:
                where = f"grid {case.grid!r}, {case.source.name}, seed {case.seed}"
                raise FalseBound(f"{where}: the bound {bound!r} is below a plan's {top!r}")
            bound = max(bound, top)
            proved = relative_gap(top, bound) <= OPTIMAL_GAP
    size = {"k": case.k, "load": case.load}
    plain = {
        _apart_from_switches(variant): record.get("objective")
        for (_, variant), record in finished
        if not variant.switches
    }
    for (_, variant), record in finished:
        row: dict[str, Any] = {"category": case.category, "k": case.k} | record
        row |= {
            "grid": case.grid,
            "instance": case.source.name,
            "seed": case.seed,
            "model": settings_text(case.model),
            "size": settings_text({key: value for key, value in size.items() if value}),
            "target_load": case.load,
            "method": variant.name,
            "base_method": variant.method,
            "switches": settings_text(variant.switches),
            "bound": bound,
            "proved": proved,
            "sites": json.dumps(record.get("sites", []), ensure_ascii=False),
            "warnings": " ".join(record.get("warnings", ())),
        }
        if (objective := record.get("objective")) is not None:
            assert reference and top is not None
            row |= _against(record, reference)
            row["gap_low"] = relative_gap(objective, top)
            row["gap_high"] = None if bound is None else relative_gap(objective, bound)
            row["gap"] = row["gap_low"] if proved else None
            if (
                variant.switches
                and (before := plain.get(_apart_from_switches(variant))) is not None
            ):
                row["gain"] = relative_gap(before, top) - row["gap_low"]
        yield row


def _apart_from_switches(variant: Variant) -> tuple[object, ...]:
    assume = json.dumps(variant.assume, sort_keys=True)
    return variant.method, assume, variant.without, variant.reassign


def _against(record: Record, reference: Record) -> dict[str, Any]:
    claimed, objective = record["claimed"], record["objective"]
    has_ratio = claimed is not None and objective != 0
    return {
        "popularity_gap": _shortfall(record["popularity"], reference["popularity"]),
        "served_gap": _shortfall(record["served"], reference["served"]),
        "overclaim": (claimed - objective) / abs(objective) if has_ratio else None,
        "sites_changed": len(set(record["sites"]) - set(reference["sites"])),
    }


def _shortfall(value: float, reference: float) -> float:
    """As a gap, but negative where the value is the greater."""
    return relative_gap(value, reference) - relative_gap(reference, value)
