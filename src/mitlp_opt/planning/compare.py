"""`compare`: two plans against each other, or several in one table."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

from mitlp_opt.core.checks import check_number
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.planning.changes import Changes, changes_between, stored_figures
from mitlp_opt.planning.load import Source, data_of
from mitlp_opt.planning.stored import PlanSource, StoredPlan, read_plan
from mitlp_opt.planning.what_ifs.defaults import RADIUS
from mitlp_opt.problem.run import checked_run
from mitlp_opt.results.result import Result
from mitlp_opt.results.tabulated import Row, Sheet, Tabulated

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, kw_only=True)
class SideBySide(Tabulated):
    """Several plans in one table, each held against the first. It names no customer.

    Attributes:
        changes: By the label of each plan but the first, all that changes from the first to it.
    """

    changes: Mapping[str, Changes] = field(repr=False)

    @cached_property
    def plans(self) -> "pd.DataFrame":
        """A row for each plan: its figures, and how many people gain and lose by it."""
        return self._frame("plans")

    def _shown(self) -> Iterator[str | Sheet]:
        yield f"Gains and losses are against {self._sheet('plans').rows[0]['plan']}."
        yield self._sheet("plans")


@overload
def compare(  # type: ignore[overload-overlap]
    a: PlanSource, b: PlanSource, *, radius: float = ..., instance: "Source | None" = ...
) -> Changes: ...


@overload
def compare(
    a: PlanSource | Sequence[PlanSource] | Mapping[str, PlanSource],
    *others: PlanSource,
    radius: float = ...,
    instance: "Source | None" = ...,
) -> SideBySide: ...


def compare(
    a: Any,
    b: PlanSource | None = None,
    *others: PlanSource,
    radius: float = RADIUS,
    instance: "Source | None" = None,
) -> Changes | SideBySide:
    """Say what changes from one plan to another, or to each of several. Nothing is solved.

    Args:
        a: The first plan: a result or its JSON file. Or all of them, as a list or by label.
        b: The second plan.
        others: Any more.
        radius: A site has moved if one closes and another opens within so many metres of it.
        instance: An instance or its path, which gives the map its roads if the plans are files.

    Returns:
        For `a` and `b` alone, the `Changes` in sites, figures and people. Otherwise `SideBySide`.

    Raises:
        InputError: A plan cannot be read, or an argument is invalid.
    """
    began, radius = time.perf_counter(), check_number(radius, "radius", least=0)
    sources: list[Any] = [a, b, *others]
    if b is None:
        is_labelled = isinstance(a, Mapping) and "objective" not in a
        sources = [*a.values()] if is_labelled else [*a] if isinstance(a, list | tuple) else []
    if len(sources) < 2:
        raise InputError("compare needs at least two plans.")
    labels = [chr(ord("A") + at) if at < 26 else str(at + 1) for at in range(len(sources))]
    if is_labelled := b is None and isinstance(a, Mapping):
        labels = [*map(str, a)]
    plans = [read_plan(*it) for it in zip(sources, labels, strict=True)]
    if not is_labelled:
        labels = _distinct([it.label for it in plans], [*map(str, sources)], labels)
    plans = [replace(plan, label=it) for plan, it in zip(plans, labels, strict=True)]
    data = None if instance is None else data_of(instance, checked_run())
    changes = {
        plan.label: changes_between(plans[0], plan, radius, data or _data(it, sources[0]), began)
        for plan, it in zip(plans[1:], sources[1:], strict=True)
    }
    if b is not None and not others:
        return changes[labels[1]]
    return SideBySide(
        instance=" and ".join(dict.fromkeys(it.instance for it in plans)),
        synthetic=any(it.synthetic for it in plans),
        changes=changes,
        warnings=tuple(dict.fromkeys(it for each in changes.values() for it in each.warnings)),
        _sheets={"plans": _plan_sheet(plans, changes)},
        seconds=time.perf_counter() - began,
    )


def _distinct(*choices: list[str]) -> list[str]:
    return next(labels for labels in choices if len(set(labels)) == len(labels))


def _data(*sources: object) -> InstanceData | None:
    return next((it._scene.data for it in sources if isinstance(it, Result) and it._scene), None)


def _plan_sheet(plans: Sequence[StoredPlan], changes: Mapping[str, Changes]) -> Sheet:
    """A column that no plan fills is left out."""
    rows: list[Row] = []
    for plan in plans:
        figures = stored_figures(plan, any(it.closed for it in plans))
        rows.append({"plan": plan.label, **figures, "gap": plan.gap})
        if change := changes.get(plan.label):
            rows[-1] |= {
                it["change"].replace(" ", "_"): it["people"] for it in change.rows("people")
            }
            rows[-1] |= {"is_comparable": change.is_comparable}
    named = dict.fromkeys(name for row in rows for name in row)
    columns = [name for name in named if any(row.get(name) is not None for row in rows)]
    return Sheet(columns, [{name: row.get(name) for name in columns} for row in rows])
