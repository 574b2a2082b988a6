"""A study's instance files. Only the process that leads the study reads them, each once."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from mitlp_opt.core.errors import InputError
from mitlp_opt.instance.data import InstanceData
from mitlp_opt.instance.schema import TABLE_NAMES
from mitlp_opt.planning.load import load
from mitlp_opt.problem.run import OnProgress
from mitlp_opt.research.studies.design import Case
from mitlp_opt.research.studies.sampling import draw_sample
from mitlp_opt.tables.document import read_document


class Catalogue:
    def __init__(self, cases: Iterable[Case]) -> None:
        files = dict.fromkeys(case.source.file for case in cases)
        self._digests = {file: _digest(file) for file in files if file}
        self._loaded: dict[Path, InstanceData] = {}
        self._last_sample: tuple[object, InstanceData] | None = None

    def digest(self, case: Case) -> str | None:
        """Of the bytes of the case's file and of its tables."""
        return self._digests[case.source.file] if case.source.file else None

    def load(self, cases: Iterable[Case], progress: OnProgress | None) -> list[str]:
        """Read the files before any run starts, so that a fault costs nothing. Returns warnings."""
        warnings = []
        for case in cases:
            if (file := case.source.file) and file not in self._loaded:
                data = self._loaded[file] = load(file, progress=progress).data
                if _digest(file) != self._digests[file]:
                    raise InputError(f"{file} changed while it was being read.")
                warnings += [f"{data.name}: {warning}" for warning in data.warnings]
        return warnings

    def parcel(self, case: Case) -> InstanceData | None:
        """What to send with the case. A worker makes a generated city by itself."""
        source = case.source
        if source.file is None:
            return None
        data = self._loaded[source.file]
        if source.sample is None:
            return data
        models = [case.model, *(variant.assume for variant in case.variants)]
        reach = max(model.get("reach", data.settings.reach) for model in models)
        recipe = source.file, source.sample, case.seed, reach
        if self._last_sample is None or self._last_sample[0] != recipe:
            self._last_sample = recipe, draw_sample(data, source.sample, case.seed, reach)
        return self._last_sample[1]


def _digest(file: Path) -> str:
    document = read_document(file) if file.suffix.lower() == ".json" else {}
    tables = [document.get(name) for name in TABLE_NAMES]
    paths = [file.parent / name.replace("\\", "/") for name in tables if isinstance(name, str)]
    whole = hashlib.sha256()
    for path in (file, *paths):
        try:
            with path.expanduser().open("rb") as content:
                whole.update(hashlib.file_digest(content, "sha256").digest())
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    return whole.hexdigest()
