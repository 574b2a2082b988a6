"""Other instance files for the same tables."""

import json
from pathlib import Path

_TABLES = ("nodes", "roads", "sites", "trips", "friends", "checkins", "facilities")


def write(log, path, target, without=(), **keys):
    """The instance at `path` with other `keys`, and `without` some tables."""
    folder, document = Path(path).absolute().parent, json.loads(Path(path).read_text())
    document |= {name: str(folder / document[name]) for name in _TABLES if name in document}
    kept = {key: value for key, value in document.items() if key not in without}
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    Path(target).write_text(json.dumps(kept | keys))
