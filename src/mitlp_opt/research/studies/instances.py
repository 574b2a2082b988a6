"""A study's instances: finding their files, and reading each once in the leading process."""

import glob
from collections.abc import Iterable
from pathlib import Path

from mitlp_opt.city.city import City
from mitlp_opt.core.errors import InputError
from mitlp_opt.core.findings import Finding, impersonal_warnings, placed
from mitlp_opt.demand.build import find_sites
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.digest import (
    columns_digest,
    file_digest,
    instance_digest,
    named_columns,
    table_paths,
)
from mitlp_opt.instance.names import BAY_COLUMNS
from mitlp_opt.instance.published import is_published
from mitlp_opt.instance.schema import CITY_COLUMNS, TABLE_NAMES
from mitlp_opt.planning.load import load
from mitlp_opt.problem.goals import DEFAULT_GOAL
from mitlp_opt.problem.run import OnProgress
from mitlp_opt.research.studies.design import Case, Source
from mitlp_opt.research.studies.sampling import draw_sample
from mitlp_opt.tables.document import read_document
from mitlp_opt.tables.layers import layer_files
from mitlp_opt.tables.read import read_table

_IN_A_FOLDER = "instance.json"  # as `import` and `generate` write it


def instance_files(folder: Path, path: str) -> dict[Path, str]:
    """The instances that a file, a folder or a pattern stands for, each with a name."""
    whole = folder / path
    if whole.is_dir():
        found = [whole] if (whole / _IN_A_FOLDER).is_file() else list(whole.iterdir())
    elif glob.has_magic(path) and not whole.exists():
        # Unlike Path's own, this takes absolute patterns.
        found = [folder / it for it in glob.glob(path, root_dir=folder, recursive=True)]  # noqa: PTH207
    else:
        return {whole: whole.stem}
    files = {it / _IN_A_FOLDER if it.is_dir() else it for it in found}
    if not (instances := sorted(filter(_is_instance, files))):
        raise InputError(f"{path} holds no instance file.")
    labels = [it.absolute().parent if it.name == _IN_A_FOLDER else it for it in instances]
    names = [label.name if label.is_dir() else label.stem for label in labels]
    if len(set(names)) < len(names):
        names = [it.as_posix().removeprefix(f"{folder.as_posix()}/") for it in instances]
    return dict(zip(instances, names, strict=True))


class StudyInstances:
    def __init__(self, cases: Iterable[Case]) -> None:
        sources = {case.source.origin: case.source for case in cases}
        self._digests = {origin: _digest(source) for origin, source in sources.items()}
        self._loaded: dict[object, InstanceData] = {}
        self._last_sample: tuple[object, InstanceData] | None = None

    def digest(self, case: Case) -> str | None:
        """None for a generated city, which its settings describe."""
        return self._digests[case.source.origin]

    def run_digest(self, case: Case) -> str | None:
        """Runs that were saved while travel on roads had no stretches must not be reused."""
        digest, source = self.digest(case), case.source
        has_roads, goal = True, None
        if source.data is not None:
            has_roads, goal = isinstance(source.data.content, City), source.data.query.goal
            digest = f"{digest}{columns_digest(source.data, named_columns(case.query))}"
        elif source.file is not None:
            document = read_document(source.file) if source.file.suffix.lower() == ".json" else {}
            query, has_roads = document.get("query"), "roads" in document
            goal = query.get("goal") if isinstance(query, dict) else None
        is_by_travel = (case.query.get("goal") or goal or DEFAULT_GOAL) != DEFAULT_GOAL
        return f"{digest} off the road" if has_roads and is_by_travel else digest

    def load(self, cases: Iterable[Case], progress: OnProgress | None) -> list[Finding]:
        """Read the files before any run starts, so that a fault costs nothing. Returns warnings."""
        warnings = []
        for case in cases:
            source, data = case.source, case.source.data
            if source.origin in self._loaded:
                continue
            if source.file:
                data = load(source.file, progress=progress).data
                if _digest(source) != self.digest(case):
                    raise InputError(f"{source.file} changed while it was being read.")
            if data is not None:
                self._loaded[source.origin] = data
                warnings += [placed(data.name, it) for it in impersonal_warnings(data.warnings)]
        return warnings

    def data_for(self, case: Case) -> InstanceData | None:
        """What to send with the case. A worker makes a generated city by itself."""
        source = case.source
        data = self._loaded.get(source.origin)
        if data is None or source.sample is None:
            return data
        # A sample lacks most sites, so only the whole instance can tell a misspelt one.
        find_sites(data.sites.ids, tuple(case.query.get("exclude", ())), "exclude")
        models = [case.model, *(variant.assume for variant in case.variants)]
        reach = max(model.get("reach", data.settings.reach) for model in models)
        recipe = source.origin, source.sample, case.seed, reach
        if self._last_sample is None or self._last_sample[0] != recipe:
            self._last_sample = recipe, draw_sample(data, source.sample, case.seed, reach)
        return self._last_sample[1]


def _is_instance(file: Path) -> bool:
    """Specs, results and tables may lie beside the instances."""
    if not file.is_file() or file.name.startswith("."):
        return False
    if (extension := file.suffix.lower()) != ".json":
        return extension == ".tsp" or is_published(file)
    document = read_document(file)
    return "objective" not in document and not document.keys().isdisjoint(TABLE_NAMES)


def _gives_bays(file: Path) -> bool:
    """Runs that were saved while `bays` only made a capacity must not be taken for today's.

    The sites' own bays and opening hours were not read at all then.
    """
    if file.suffix.lower() != ".json":
        return False
    if b'"bays"' in file.read_bytes():
        return True
    document = read_document(file)
    if "roads" not in document or not (sites := document.get("sites")):
        return False
    if "columns" in document or layer_files(table_paths(file, sites)):
        return False  # no such instance could be read then
    table = read_table(table_paths(file, sites) or sites, "sites", CITY_COLUMNS["sites"])
    return any(column in table for column in BAY_COLUMNS)


def _digest(source: Source) -> str | None:
    if source.file is not None:
        return file_digest(source.file) + " with bays" * _gives_bays(source.file)
    return None if source.data is None else instance_digest(source.data)
