"""A study's spec, checked and multiplied out into cases."""

import json
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from string import Template
from typing import Any, TypeVar

from mitlp_opt.core.checks import (
    check_flag,
    check_keys,
    check_number,
    check_seed,
    check_text,
    check_whole_number,
    one_of,
)
from mitlp_opt.core.defaults import GAP, SOLVER, TIME_LIMIT
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.areas import AREA_KEYS, Area, layers_beside
from mitlp_opt.instance.instance import Instance
from mitlp_opt.instance.parameters import read_settings
from mitlp_opt.instance.query import KEYS, Query
from mitlp_opt.methods.custom import Heuristic, method_from
from mitlp_opt.methods.registry import METHODS, checked_switches
from mitlp_opt.problem.run import checked_gap
from mitlp_opt.problem.switches import CHOICES
from mitlp_opt.research.studies.design import TERMS, Case, Sample, Source, Variant, settings_text
from mitlp_opt.research.studies.instances import instance_files
from mitlp_opt.sources.generator.presets import resolve_preset
from mitlp_opt.tables.document import read_document

Spec = Mapping[str, Any] | str | os.PathLike[str]
Item = TypeVar("Item")

FORMAT = 1
MOST_RUNS = 1_000_000
_MOST_LOAD = 1000
_MOST_COUNT = 2**31 - 1
# How the methods run: each option's check and default.
_OPTIONS: dict[str, tuple[Callable[[Any], Any], Any]] = {
    "time_limit": (partial(check_number, where="time_limit", above=0), TIME_LIMIT),
    "gap": (checked_gap, GAP),
    "solver": (partial(check_text, where="solver"), SOLVER),
}
_AXES = ("instances", "models", "categories", "loads", "methods", "seeds", *KEYS, *_OPTIONS)
_METHOD_KEYS = ("name", "method", "version", "assume", "without", "reassign", *CHOICES, *_OPTIONS)
_DEFAULT_METHODS = [name for name, method in METHODS.items() if not method.uses_solver]


def read_spec(spec: Spec, methods: Sequence[str | Heuristic] = ()) -> list[Case]:
    """Paths are relative to the spec's file or, for a mapping, to the working folder.

    `methods` join those of every grid.
    """
    if isinstance(spec, Mapping):
        return _cases(_plain(spec), Path(), methods)
    if not isinstance(spec, str | os.PathLike):
        raise InputError(f"expected a spec or the path of one, not a {type(spec).__name__}")
    path = Path(os.path.expanduser(spec))  # noqa: PTH111 (Path's own fails on an unknown ~name)
    document = read_document(path)
    with _within(str(path)):
        return _cases(document, path.parent, methods)


def _plain(value: Any) -> Any:
    """As JSON would hold it, but with instances, polygons and functions left as they are."""
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if hasattr(type(value), "__geo_interface__") or isinstance(value, Area):
        return value
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, list | tuple | range):
        return [_plain(each) for each in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if callable(getattr(value, "instance", None)):  # a city that was imported or generated
        return value.instance()
    if value is None or isinstance(value, str | int | float | Instance) or callable(value):
        return value
    raise InputError(
        "A spec holds only what JSON can, instances, polygons and functions, "
        f"not a {type(value).__name__}."
    )


@contextmanager
def _within(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error.__cause__


def _cases(document: dict[str, Any], folder: Path, added: Sequence[str | Heuristic]) -> list[Case]:
    check_keys(document, "top level", ("format", "description", "grids", *_AXES))
    if (version := document.get("format", FORMAT)) != FORMAT or version is True:
        raise InputError(f"format is {version!r}, and this version reads only format {FORMAT}.")
    grids = check_keys(document.get("grids", {"all": {}}), "grids")
    if not grids:
        raise InputError("grids is empty.")
    cases: list[Case] = []
    heuristics: dict[str, Heuristic] = {}
    for name, grid in grids.items():
        own = check_keys(grid, f"grid {name!r}", ("description", *_AXES))
        room = MOST_RUNS - sum(len(case.variants) for case in cases)
        with _within(f"grid {name!r}"):
            merged = _with_categories(document) | _with_categories(own)
            cases += _grid(name, merged, folder, _variants(merged, added, heuristics), room)
    return cases


def _with_categories(level: dict[str, Any]) -> dict[str, Any]:
    """`category`, as the query calls it, is another name for `categories`."""
    if "category" not in level:
        return level
    if "categories" in level:
        raise InputError("give either category or categories, not both.")
    return level | {"categories": level["category"]}


def _axis(
    grid: Mapping[str, Any], key: str, read: Callable[[Any], Item], default: list[Any]
) -> list[Item]:
    if (given := grid.get(key)) is None:
        return default
    if not (items := given if isinstance(given, list) else [given]):
        raise InputError(f"{key} is empty.")
    with _within(key):
        _refuse_repeats([json.dumps(item, sort_keys=True, default=id) for item in items], "")
        return [read(item) for item in items]


def _grid(
    name: str, grid: dict[str, Any], folder: Path, variants: Sequence[Variant], room: int
) -> list[Case]:
    sources = _sources(grid, folder)
    seeds: Sequence[int]
    if isinstance(grid.get("seeds"), list):
        seeds = _axis(grid, "seeds", check_seed, [])
    else:
        seeds = range(check_whole_number(grid.get("seeds", 1), "seeds", 1, _MOST_COUNT))
    keys = {key: _query_axis(grid, key, folder) for key in KEYS if key not in ("category", "k")}
    axes: list[Sequence[Any]] = [
        sources,
        seeds,
        _axis(grid, "categories", lambda category: check_text(category, "a category"), [None]),
        _axis(grid, "models", _model, [{}]),
        _axis(grid, "k", lambda k: check_whole_number(k, "k", 1, _MOST_COUNT), [None]),
        _axis(grid, "loads", _load, [None]),
        *keys.values(),
    ]
    if grid.get("k") and grid.get("loads") and any(source.capacity for source in sources):
        raise InputError("k and loads together set the capacity, so an instance cannot have one.")
    if grid.get("max_k") and (grid.get("k") or grid.get("loads")):
        raise InputError("max_k cannot stand beside k or loads. Give each a grid of its own.")
    if len(variants) * math.prod(map(len, axes)) > room:
        raise InputError(f"a study takes at most {MOST_RUNS:,} runs. Divide it into several.")
    runnable: dict[str, tuple[Variant, ...]] = {}
    cases = []
    for source, seed, category, model, k, load, *values in product(*axes):
        query = {key: value for key, value in zip(keys, values, strict=True) if value is not None}
        if (text := settings_text(query)) not in runnable:
            runnable[text] = _runnable(variants, Query(**query), grid.get("methods") is None)
        cases.append(Case(name, source, seed, category, model, k, load, query, runnable[text]))
    return cases


def _query_axis(grid: Mapping[str, Any], key: str, folder: Path) -> list[Any]:
    """None among the values leaves the key as the instance has it."""
    given, takes_list = grid.get(key), KEYS[key].kind in (list, Area)
    if takes_list and isinstance(given, list) and not any(isinstance(it, list) for it in given):
        given = [given]  # a list of ids or layers is one value, and a list of such lists is several

    def read(value: object) -> Any:
        value = layers_beside(value, folder) if key in AREA_KEYS else value
        checked = None if value is None else KEYS[key].check(value, key)
        return list(checked) if isinstance(checked, tuple) else value

    return _axis({key: given}, key, read, [None])


def _runnable(variants: Sequence[Variant], query: Query, is_default: bool) -> tuple[Variant, ...]:
    """A default method that cannot honour the query is left out. One that was asked for fails."""
    return tuple(
        variant
        for variant in variants
        if not (is_default and variant.name in _DEFAULT_METHODS)
        or not variant.base.unsupported(query)
    )


def _refuse_repeats(names: Sequence[str], way_round: str) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f"{name} appears twice.{way_round}")


def _load(given: object) -> float:
    if (load := check_number(given, "a load", above=0)) > _MOST_LOAD:
        raise InputError(
            f"a load is a fraction, such as 0.8, of at most {_MOST_LOAD}, not {given}."
        )
    return load


def _model(settings: object) -> dict[str, Any]:
    read_settings(settings)
    return check_keys(settings, "model")


def _variants(
    grid: Mapping[str, Any], added: Sequence[str | Heuristic], heuristics: dict[str, Heuristic]
) -> list[Variant]:
    """`heuristics` collects the user's functions by name, over all grids."""
    options = {key: _axis(grid, key, check, [usual]) for key, (check, usual) in _OPTIONS.items()}
    read = partial(_variants_of, options=options, heuristics=heuristics)
    groups = _axis(grid, "methods", read, []) or map(read, _DEFAULT_METHODS)
    variants = [each for group in (*groups, *map(read, added)) for each in group]
    has_bound = any(each.base.proves and not each.has_own_model for each in variants)
    if not has_bound and any(each.heuristic is not None for each in variants):
        variants[:0] = read("exact")
    if grid.get("solver") and not any(each.base.uses_solver for each in variants):
        raise InputError("solver applies only to `mip`. Add that to methods.")
    _refuse_repeats([repr(each.name) for each in variants], ' Give each method a "name".')
    return variants


def _variants_of(
    entry: object, options: Mapping[str, list[Any]], heuristics: dict[str, Heuristic]
) -> list[Variant]:
    """One for each combination of the options that the method heeds."""
    is_bare = isinstance(entry, str) or callable(entry)
    given = check_keys({"method": entry} if is_bare else entry, "a method", _METHOD_KEYS)
    variant = _variant(given, max(options["time_limit"]), heuristics)
    searches = variant.base.is_timed or variant.reassign
    heeds = {"time_limit": searches, "gap": searches, "solver": variant.base.uses_solver}
    lists = {}
    for key, (check, _) in _OPTIONS.items():
        if heeds[key]:
            lists[key] = _axis(given, key, check, options[key])
        elif key in given:
            raise InputError(f"`{key}` does not apply to {variant.method}.")
    labelled = [it for it in lists if len(lists[it]) > 1 or (it in given and "name" not in given)]
    variants = []
    for values in product(*lists.values()):
        chosen = dict(zip(lists, values, strict=True))
        shown = (f"{it}={chosen[it]:{'' if it == 'solver' else '.12g'}}" for it in labelled)
        variants.append(replace(variant, name=" ".join([variant.name, *shown]), **chosen))
    return variants


def _variant(given: dict[str, Any], time_limit: float, heuristics: dict[str, Heuristic]) -> Variant:
    asked = given.get("method", "exact")
    if isinstance(asked, str) and ":" in asked:
        raise InputError(
            f"a spec's file runs no code. Pass `--method {asked}`, or the function itself."
        )
    method = method_from(asked, [name for name, it in heuristics.items() if it is not asked])
    heuristic = heuristics.setdefault(method.name, asked) if callable(asked) else None
    version = None if "version" not in given else check_text(given["version"], "version")
    if version is not None and heuristic is None:
        raise InputError("version applies only to a function of your own.")
    switches = {key: given[key] for key in CHOICES if given.get(key) is not None}
    checked_switches([method], **switches)
    assume = _model(given.get("assume", {}))
    if "reach" in assume:
        raise InputError("assume: reach cannot be assumed, since it decides which plans exist.")
    terms = given.get("without", [])
    terms = terms if isinstance(terms, list) else [terms]
    without = tuple(sorted({one_of("term", term, TERMS) for term in terms}))
    reassign = check_flag(given.get("reassign", False), "reassign")
    words = [method.name, settings_text(switches)]
    words += [f"assuming {settings_text(assume)}" * bool(assume)]
    words += [f"without {' and '.join(without)}" * bool(without), "reassigned" * reassign]
    name = check_text(given.get("name", " ".join(filter(None, words))), "name")
    variant = Variant(name, method.name, switches, assume, without, reassign, time_limit)
    return replace(variant, heuristic=heuristic, version=version)


def _sources(grid: Mapping[str, Any], folder: Path) -> list[Source]:
    groups = _axis(grid, "instances", partial(_sources_of, folder=folder, seen=Counter()), [])
    if not (sources := [each for group in groups for each in group]):
        raise InputError('the key "instances" is missing.')
    _refuse_repeats([repr(source.name) for source in sources], ' Give each instance a "name".')
    return sources


def _sources_of(entry: object, folder: Path, seen: Counter[str]) -> list[Source]:
    """`seen` counts the names of instances in memory, which often have none of their own."""
    if isinstance(entry, str | Instance):
        entry = {"file" if isinstance(entry, str) else "instance": entry}
    kinds = ("file", "generate", "instance")
    given = check_keys(entry, "an entry", ("name", "sample", "capacity", *kinds))
    if len(given.keys() & kinds) != 1:
        raise InputError('each needs either "file" or "generate", or in Python "instance".')
    capacity = given.get("capacity")
    if capacity is not None:
        capacity = check_whole_number(capacity, "capacity", 1, _MOST_COUNT)
    if "generate" in given:
        if "sample" in given:
            raise InputError('"sample" needs a "file" to draw from.')
        return _generated(given, capacity)
    if "file" in given:
        files = instance_files(folder, _expanded(check_text(given["file"], "file")))
        wholes = [Source(name, file, capacity=capacity) for file, name in files.items()]
    elif isinstance(instance := given["instance"], Instance):
        seen[instance.name] += "name" not in given
        name = instance.name + f" {seen[instance.name]}" * (seen[instance.name] > 1)
        wholes = [Source(name, data=instance.data, capacity=capacity)]
    else:
        raise InputError(f"instance must be an Instance, not a {type(instance).__name__}.")
    if "name" in given:
        name = check_text(given["name"], "name")
        wholes = [replace(it, name=name + f" {it.name}" * (len(wholes) > 1)) for it in wholes]
    if "sample" not in given:
        return wholes
    samples = {}
    for suffix, sizes in _multiplied(check_keys(given["sample"], "sample", Sample._fields)):
        counts = {key: check_whole_number(count, key, 1) for key, count in sizes.items()}
        samples[suffix] = Sample(counts.get("customers"), counts.get("sites"))
    return [
        replace(whole, name=whole.name + suffix, sample=sample)
        for whole, (suffix, sample) in product(wholes, samples.items())
    ]


def _generated(given: dict[str, Any], capacity: int | None) -> list[Source]:
    sources = []
    for suffix, settings in _multiplied(check_keys(given["generate"], "generate")):
        preset = settings.pop("preset", "small")
        resolve_preset(preset, settings)
        name = check_text(given.get("name", preset), "name") + suffix
        sources.append(Source(name, generate={"preset": preset, **settings}, capacity=capacity))
    return sources


def _multiplied(settings: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Every combination of the settings that are lists, and a suffix that names it."""
    lists = {
        key: values
        for key, values in settings.items()
        if isinstance(values, list) and values and key != "rivals"  # a list in its own right
    }
    for values in product(*lists.values()):
        chosen = dict(zip(lists, values, strict=True))
        yield f" {settings_text(chosen)}".rstrip(), settings | chosen


def _expanded(path: str) -> str:
    if "\0" in path:
        raise InputError(f"{path!r} is not a path.")
    if "MITLP_DATA" not in Template(path).get_identifiers():
        return path
    if not (data := os.environ.get("MITLP_DATA")):
        raise InputError(f"{path} needs the environment variable MITLP_DATA, which is not set.")
    return Template(path).safe_substitute(MITLP_DATA=Path(data).absolute())
