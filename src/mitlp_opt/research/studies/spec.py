"""A study's spec, checked and multiplied out into cases."""

import json
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from string import Template
from typing import Any, TypeVar

from mitlp_opt.core.checks import check_flag, check_keys, check_number, check_text, one_of
from mitlp_opt.core.defaults import TIME_LIMIT
from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.parameters import read_settings
from mitlp_opt.methods.registry import METHODS, checked_switches, method_named
from mitlp_opt.problem.switches import CHOICES
from mitlp_opt.research.studies.design import TERMS, Case, Sample, Source, Variant, settings_text
from mitlp_opt.sources.generator.presets import resolve_preset, whole_number
from mitlp_opt.tables.document import read_document

Spec = Mapping[str, Any] | str | os.PathLike[str]
Item = TypeVar("Item")

FORMAT = 1
MOST_RUNS = 1_000_000
_MOST_LOAD = 1000
_AXES = ("instances", "models", "categories", "k", "loads", "methods", "seeds", "time_limit")
_DEFAULT_METHODS = [name for name in METHODS if name != "mip"]


def read_spec(spec: Spec) -> list[Case]:
    """Paths are relative to the spec's file or, for a mapping, to the working folder."""
    if isinstance(spec, Mapping):
        try:
            document = json.loads(json.dumps(dict(spec), default=_plain))
        except (TypeError, ValueError) as error:
            raise InputError(f"A spec holds only what JSON can: {error}") from error
        return _cases(document, Path())
    if not isinstance(spec, str | os.PathLike):
        raise InputError(f"expected a spec or the path of one, not a {type(spec).__name__}")
    path = Path(os.path.expanduser(spec))  # noqa: PTH111 (Path's own fails on an unknown ~name)
    document = read_document(path)
    with _within(str(path)):
        return _cases(document, path.parent)


def _plain(value: Any) -> Any:
    if isinstance(value, range):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


@contextmanager
def _within(where: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error.__cause__


def _cases(document: dict[str, Any], folder: Path) -> list[Case]:
    check_keys(document, "top level", ("format", "description", "grids", *_AXES))
    if (version := document.get("format", FORMAT)) != FORMAT or version is True:
        raise InputError(f"format is {version!r}, and this version reads only format {FORMAT}.")
    shared = {axis: document[axis] for axis in _AXES if axis in document}
    grids = check_keys(document.get("grids", {"all": {}}), "grids")
    if not grids:
        raise InputError("grids is empty.")
    cases: list[Case] = []
    for name, grid in grids.items():
        own = check_keys(grid, f"grid {name!r}", ("description", *_AXES))
        room = MOST_RUNS - sum(len(case.variants) for case in cases)
        with _within(f"grid {name!r}"):
            cases += _grid(name, shared | own, folder, room)
    return cases


def _grid(name: str, grid: dict[str, Any], folder: Path, room: int) -> list[Case]:
    def axis(key: str, read: Callable[[Any], Item], default: list[Any]) -> list[Item]:
        if (given := grid.get(key)) is None:
            return default
        if not (items := given if isinstance(given, list) else [given]):
            raise InputError(f"{key} is empty.")
        with _within(key):
            _refuse_repeats([json.dumps(item, sort_keys=True) for item in items], "")
            return [read(item) for item in items]

    sources = [each for group in axis("instances", _source_reader(folder), []) for each in group]
    if not sources:
        raise InputError('the key "instances" is missing.')
    _refuse_repeats([repr(source.name) for source in sources], ' Give each instance a "name".')
    variants = tuple(axis("methods", _variant, [_variant(each) for each in _DEFAULT_METHODS]))
    _refuse_repeats([repr(each.name) for each in variants], ' Give each method a "name".')
    limit = check_number(grid.get("time_limit", TIME_LIMIT), "time_limit", above=0)
    seeds: Sequence[int]
    if isinstance(grid.get("seeds"), list):
        seeds = axis("seeds", lambda seed: whole_number("seed", seed, 0), [])
    else:
        seeds = range(whole_number("seeds", grid.get("seeds", 1), 1))
    axes: list[Sequence[Any]] = [
        sources,
        seeds,
        axis("categories", lambda category: check_text(category, "a category"), [None]),
        axis("models", _model, [{}]),
        axis("k", lambda k: whole_number("k", k, 1), [None]),
        axis("loads", _load, [None]),
    ]
    if grid.get("k") and grid.get("loads") and any(source.capacity for source in sources):
        raise InputError("k and loads together set the capacity, so an instance cannot have one.")
    if len(variants) * math.prod(map(len, axes)) > room:
        raise InputError(f"a study takes at most {MOST_RUNS:,} runs. Divide it into several.")
    return [
        Case(name, source, seed, category, model, k, load, limit, variants)
        for source, seed, category, model, k, load in product(*axes)
    ]


def _refuse_repeats(names: Sequence[str], way_round: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"{name} appears twice.{way_round}")
        seen.add(name)


def _load(given: object) -> float:
    if (load := check_number(given, "a load", above=0)) > _MOST_LOAD:
        raise InputError(
            f"a load is a fraction, such as 0.8, of at most {_MOST_LOAD}, not {given}."
        )
    return load


def _model(settings: object) -> dict[str, Any]:
    read_settings(settings)
    return check_keys(settings, "model")


def _variant(entry: object) -> Variant:
    known = ("name", "method", "assume", "without", "reassign", *CHOICES)
    given = check_keys({"method": entry} if isinstance(entry, str) else entry, "a method", known)
    method = method_named(given.get("method", "exact")).name
    switches = {key: given[key] for key in CHOICES if given.get(key) is not None}
    checked_switches([METHODS[method]], **switches)
    assume = _model(given.get("assume", {}))
    if "reach" in assume:
        raise InputError("assume: reach cannot be assumed, since it decides which plans exist.")
    terms = given.get("without", [])
    terms = terms if isinstance(terms, list) else [terms]
    without = tuple(sorted({one_of("term", term, TERMS) for term in terms}))
    reassign = check_flag(given.get("reassign", False), "reassign")
    words = [method, settings_text(switches), f"assuming {settings_text(assume)}" * bool(assume)]
    words += [f"without {' and '.join(without)}" * bool(without), "reassigned" * reassign]
    name = check_text(given.get("name", " ".join(filter(None, words))), "name")
    return Variant(name, method, switches, assume, without, reassign)


def _source_reader(folder: Path) -> Callable[[object], list[Source]]:
    def read(entry: object) -> list[Source]:
        known = ("name", "file", "sample", "generate", "capacity")
        given = check_keys({"file": entry} if isinstance(entry, str) else entry, "an entry", known)
        if ("file" in given) == ("generate" in given):
            raise InputError('each needs either "file" or "generate".')
        if "sample" in given and "file" not in given:
            raise InputError('"sample" needs a "file" to draw from.')
        capacity = given.get("capacity")
        capacity = None if capacity is None else whole_number("capacity", capacity, 1)
        if "generate" in given:
            return _generated(given, capacity)
        file = folder / _expanded(check_text(given["file"], "file"))
        name = check_text(given.get("name", file.stem), "name")
        if "sample" not in given:
            return [Source(name, file, capacity=capacity)]
        sources = []
        for suffix, sizes in _multiplied(check_keys(given["sample"], "sample", Sample._fields)):
            counts = {key: whole_number(key, count, 1) for key, count in sizes.items()}
            sample = Sample(counts.get("customers"), counts.get("sites"))
            sources.append(Source(name + suffix, file, sample, capacity=capacity))
        return sources

    return read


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
