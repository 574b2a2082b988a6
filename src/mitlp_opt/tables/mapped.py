"""Records of arrays in one sealed file, which never runs any code."""

import json
import sys
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from mitlp_opt.core.control import Control
from mitlp_opt.core.findings import Finding
from mitlp_opt.tables.sealed import SealedFile, aligned, write_sealed

_OWN_MODULES = "mitlp_opt."


def write_mapped(path: Path, label: object, content: object, mode: int, control: Control) -> None:
    """`label` is plain JSON. The file has no permission that `mode` lacks."""
    packer = _Packer()
    index = {"label": label, "root": packer.pack(content), "items": packer.items}
    write_sealed(path, index, packer.buffers, mode, control)


class MappedFile:
    """A file that is missing, damaged or of another kind raises `OSError` or `ValueError`."""

    def __init__(self, path: Path) -> None:
        self._file = SealedFile.open(path)
        self._index, self.label = self._file.index, self._file.index["label"]
        self._unpacked: dict[int, Any] = {}

    def read(self, control: Control) -> Any:
        self._data = self._file.checked_data(control)
        return self._unpack(self._index["root"])

    def _unpack(self, packed: Any) -> Any:
        if not isinstance(packed, list):
            return packed
        if (number := packed[0]) not in self._unpacked:
            self._unpacked[number] = self._build(*self._index["items"][number])
        return self._unpacked[number]

    def _build(self, kind: str, body: Any, *facts: Any) -> Any:
        if kind in ("array", "texts", "arrow", "chunked"):
            data = self._data[body[0] : body[0] + body[1]]
            if kind == "array":
                return np.frombuffer(data, facts[0]).reshape(facts[1])
            if kind == "texts":
                return np.array(json.loads(bytes(data)), object)
            cells = pa.ipc.open_stream(pa.py_buffer(data)).read_all().column(0)
            return cells.combine_chunks() if kind == "arrow" else cells
        values = [self._unpack(each) for each in body]
        if kind in ("tuple", "list"):
            return tuple(values) if kind == "tuple" else values
        if kind == "finding":
            return Finding.restored(*values)
        if kind == "dict":
            return dict(zip(facts[0], values, strict=True))
        module, name, fields = facts
        record = getattr(sys.modules.get(module), name, None)
        if not isinstance(record, type) or not record.__module__.startswith(_OWN_MODULES):
            raise ValueError(f"{module}.{name} is not a record of this program")
        if issubclass(record, tuple):
            return tuple.__new__(record, values)
        made: Any = object.__new__(record)
        vars(made).update(zip(fields, values, strict=True))
        return made


class _Packer:
    """A plain value stands for itself, and anything else is stored once, as `[its number]`."""

    def __init__(self) -> None:
        self.items: list[tuple[Any, ...]] = []
        self.buffers: list[tuple[int, memoryview]] = []
        self._numbers: dict[int, int] = {}
        self._size = 0

    def pack(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or (isinstance(value, str | int | float) and type(value) is not Finding):
            return value
        if id(value) not in self._numbers:
            self.items.append(self._item(value))
            self._numbers[id(value)] = len(self.items) - 1
        return [self._numbers[id(value)]]

    def _item(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, np.ndarray):
            if value.dtype == object:
                return "texts", self._add(memoryview(json.dumps(value.tolist()).encode()))
            flat = np.ascontiguousarray(value).reshape(-1).view(np.uint8)
            return "array", self._add(flat.data), value.dtype.str, value.shape
        if isinstance(value, pa.Array | pa.ChunkedArray):
            return "arrow" if isinstance(value, pa.Array) else "chunked", self._add_cells(value)
        if type(value) in (tuple, list):
            return type(value).__name__, [*map(self.pack, value)]
        if isinstance(value, Finding):
            return "finding", [str(value), self.pack(vars(value))]
        if type(value) is dict:
            return "dict", [*map(self.pack, value.values())], list(value)
        fields = value._asdict() if hasattr(value, "_asdict") else vars(value)
        if is_dataclass(value):  # without its cached properties
            fields = {name: fields[name] for name in value.__dataclass_fields__}
        kind = type(value).__module__, type(value).__name__
        return "record", [*map(self.pack, fields.values())], *kind, list(fields)

    def _add_cells(self, cells: pa.Array | pa.ChunkedArray) -> tuple[int, int]:
        table, sink = pa.Table.from_arrays([cells], ["cells"]), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write_table(table)
        return self._add(memoryview(sink.getvalue()))

    def _add(self, data: memoryview) -> tuple[int, int]:
        start = self._size
        self.buffers.append((start, data))
        self._size = aligned(start + len(data))
        return start, len(data)
