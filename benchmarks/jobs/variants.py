"""Other instance files for the same tables."""

import json
from pathlib import Path

_TABLES = ("nodes", "roads", "sites", "trips", "friends", "checkins", "facilities")


def with_full_paths(path):
    folder, document = Path(path).absolute().parent, json.loads(Path(path).read_text())
    return document | {name: str(folder / document[name]) for name in _TABLES if name in document}


def save(path, document):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(document))


def write(log, path, target, without=(), prepare=False, **keys):
    """The instance at `path` with other `keys`, and `without` some tables."""
    kept = {key: value for key, value in with_full_paths(path).items() if key not in without}
    save(target, kept | keys)
    if prepare:
        import mitlp_opt as mo

        mo.prepare(target, threads=log.threads)
