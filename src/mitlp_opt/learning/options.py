"""The checks that `learn` and `evaluate` share."""

from collections.abc import Iterator

from mitlp_opt.generator.presets import whole_number
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.query import merge_query
from mitlp_opt.instance.settings import Category
from mitlp_opt.learning.search import Budget
from mitlp_opt.model.build import category_of, find_sites

MOST = 1_000_000


def checked_budget(trials: int, population: int, brands: int) -> Budget:
    return Budget(
        whole_number("trials", trials, 1, MOST),
        whole_number("population", population, 4, MOST),
        whole_number("brands", brands, 0, MOST),
    )


def category_named(data: InstanceData, name: str | None) -> Category:
    category = category_of(data, merge_query(data.query, category=name))
    assert category is not None
    return category


def open_candidates(data: InstanceData) -> int:
    return len(data.sites.ids) - len(find_sites(data.sites.ids, data.query.exclude, "exclude"))


def unused_constraints(data: InstanceData, names: tuple[str, ...] = ()) -> Iterator[str]:
    """A warning about these parts of the query, and those that no prediction honours."""
    names = ("serve_all", "require", "budget", *names)
    if given := [name for name in names if getattr(data.query, name) not in (None, False, ())]:
        yield f"query: {', '.join(given)} plays no part in a prediction."
