"""Parameters that several public calls share are described once, and `help` shows them for each."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any, TypeVar, Unpack, get_args, get_origin

Public = TypeVar("Public", bound=Callable[..., Any])

# The keys of the query are described by `Query`. The most used come first.
SHARED = {
    "instance": "An `Instance`, or the path of a file that `load` reads.",
    "time_limit": "The most seconds to search, without loading, or None for no limit. The best "
    "answer so far is then returned. The baseline heuristics always run to their end.",
    "gap": "The relative optimality gap at which a search ends, such as 0.01 for 1%.",
    "query": "A `Query` in place of the instance's own. The keywords then change it.",
    "trials": "How many sets of weights to try.",
    "folds": "The number of folds for cross-validation. 1 hides one random half.",
    "population": "The trials in each generation of the search.",
    "brands": "So many of the commonest brands get a weight each. The rest share one.",
    "effort": "How many steps `exact` may take after its first plan. Unlike seconds, steps are "
    "the same on every run.",
    "name": "What results call the instance.",
    "synthetic": "Whether the data is made up. Every output then says so.",
    "xy": "The sites' positions, in the `crs` or else in metres.",
    "crs": "The coordinate system of `x` and `y`, such as `EPSG:32616`.",
    "columns": 'Your own headers, by table, as in `{"sites": {"id": "Site no"}}`.',
    "layers": "Which layer of its file each table is, or which band of a raster, by the table's "
    "name.",
    "cell": "Gather the points, or a raster's cells, in squares of so many metres, each at its "
    "centre of population.",
    "length_unit": "The unit of the roads' lengths. The default is metres.",
    "travel_unit": "The unit of a matrix. Times become minutes, and distances metres.",
    "travel_columns": "Your own headers for a long matrix's `site`, `customer` and `travel`.",
    "sites_in": "Which side of a matrix the sites are on.",
    "no_route": "A number, or several, that a matrix has where there is no route.",
    "circuity": "How many times longer a journey is than its straight line. The default is 1.",
    "speed": "In km/h along straight lines. Travel is then in minutes, and otherwise in metres.",
    "seed": "The seed of the random numbers.",
    "threads": "How many threads to use. The default is every core.",
    "solver": "The MIP solver of the method `mip`. Any other that PuLP finds may be named too.",
    "workers": "How many local processes to use, by default one a core. With an `executor` or a "
    "`scheduler`, it only says how many jobs to keep running.",
    "executor": "A `concurrent.futures.Executor` of your own, on which to run the jobs.",
    "scheduler": "The address of a Dask scheduler, on which to run the jobs.",
    "progress": "A function that is given a `Progress` often, from any thread.",
    "stop": "A `threading.Event`. Setting it ends the work with the best answer so far.",
}
_INDENT = " " * 4


def descriptions(public: object, section: str = "Args") -> dict[str, str]:
    """The entries of one section of a docstring in Google's style."""
    found = re.search(rf"^{section}:\n((?: .*\n?)*)", inspect.getdoc(public) or "", re.M)
    entries = re.findall(r"^ {4}(\w+): (.*(?:\n {8}.*)*)", found[1] if found else "", re.M)
    return {name: " ".join(text.split()) for name, text in entries}


def described(
    shared: Mapping[str, str] = SHARED, defaults: Mapping[str, object] | None = None
) -> Callable[[Public], Public]:
    """Complete the signature and the docstring of a function or class.

    `**keywords: Unpack[...]` is spelt out, with `defaults` or else None. A parameter that the
    docstring leaves out gets its description from `shared`. Keywords are listed in the order of the
    docstring's own, and then in that of `shared`.
    """

    def decorate(public: Public) -> Public:
        own, signature = descriptions(public), inspect.signature(public)
        texts = own | {name: text for name, text in shared.items() if name not in own}
        place = {name: number for number, name in enumerate(texts)}
        parameters = sorted(
            _spelt_out(signature, defaults or {}),
            key=lambda it: (it.kind, place.get(it.name, 0) if it.kind is it.KEYWORD_ONLY else 0),
        )
        public.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        entries = [f"{it.name}: {texts[it.name]}" for it in parameters if it.name in texts]
        public.__doc__ = _with_arguments(inspect.getdoc(public) or "", entries)
        return public

    return decorate


def _spelt_out(signature: inspect.Signature, defaults: Mapping[str, object]) -> list[Parameter]:
    parameters: dict[str, Parameter] = {}
    for it in signature.parameters.values():
        if get_origin(it.annotation) is Unpack:
            for name, kind in get_args(it.annotation)[0].__annotations__.items():
                keyword = Parameter(name, it.KEYWORD_ONLY, default=defaults.get(name))
                shown = getattr(kind, "__forward_arg__", kind)
                # The function may take it in a form of its own.
                parameters.setdefault(name, keyword.replace(annotation=shown))
        elif not it.name.startswith("_"):
            parameters[it.name] = it
    return list(parameters.values())


def _with_arguments(docstring: str, entries: list[str]) -> str:
    paragraphs = [it for it in docstring.split("\n\n") if not it.startswith("Args:")]
    later = [it for it in paragraphs if it.startswith(("Returns:", "Raises:"))]
    wrapper = textwrap.TextWrapper(
        96, _INDENT, 2 * _INDENT, break_long_words=False, break_on_hyphens=False
    )
    arguments = "\n".join(["Args:", *map(wrapper.fill, entries)])
    return "\n\n".join([*(it for it in paragraphs if it not in later), arguments, *later])
