"""Compiled kernels on disk, each filed under a digest of all the code that went into it.

Numba's own cache watches only the file in which a kernel stands, so it misses a change to a callee
or a constant in another file. It also fails where it cannot write, and on a damaged entry. Here
each of those costs a compilation and nothing else.
"""

import hashlib
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize, sigutils

from mitlp_opt.core.atomic import atomic_path
from mitlp_opt.core.errors import InputError

_SEAL_BYTES = 32
_KEPT_SECONDS = 7 * 24 * 3600
_VERSIONED = ("numba", "numpy", "llvmlite")  # their versions stand for their code
_PLAIN = (int, float, complex, str, bytes, slice, np.generic, np.dtype, numba.types.Type)


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """Stands in for the cache of one numba dispatcher."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own cache first refreshes the context, which takes 0.3 s. Only compiling needs
        # that, and code that uses numba's runtime, which no kernel does.
        for path in self._paths(signature, context.codegen()):
            # A whole entry can still name a class that has since moved.
            with suppress(OSError, ImportError, AttributeError):
                content = path.read_bytes()
                seal, payload = content[:_SEAL_BYTES], content[_SEAL_BYTES:]
                if seal == hashlib.sha256(payload).digest():
                    reduced = serialize.pickle.loads(payload)
                    return compiler.CompileResult._rebuild(context, *reduced)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # it holds addresses in this process
            return
        payload = serialize.dumps(compiled._reduce())
        for path in self._paths(signature, compiled.codegen):
            with suppress(OSError, InputError):
                path.parent.mkdir(parents=True, exist_ok=True)
                _remove_outdated(path)
                with atomic_path(path) as temporary:
                    temporary.write_bytes(hashlib.sha256(payload).digest() + payload)
                return

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        """The entry's name in each folder that may hold it, in order of preference."""
        function = self._dispatcher.py_func
        code = _digest(list(_facts(self._dispatcher, set())))
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        tools = versions, codegen.magic_tuple()
        settings = numba.config.BOUNDSCHECK, int(numba.config.OPT)
        arguments, returned = sigutils.normalize_signature(signature)
        layouts = [list(_layout(each)) for each in (*arguments, returned)]
        variant = _digest([tools, settings, layouts])
        name = f"{function.__module__}.{function.__name__}-{code}-{variant}.kernel"
        if chosen := numba.config.CACHE_DIR:
            return [Path(chosen, "mitlp-opt", name)]
        folders = [Path(function.__code__.co_filename).parent / "__pycache__"]
        with suppress(RuntimeError, OSError):
            folders.append(platformdirs.user_cache_path("mitlp-opt"))
        # For a user with no home, "~" stays as it is, and would become a folder of that name.
        return [folder / name for folder in folders if folder.is_absolute()]


def _digest(facts: list[Any]) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:20]


def _facts(value: Any, seen: set[int]) -> Iterator[Any]:
    """All about `value` that compiled code can depend on. Line numbers are not among it."""
    if isinstance(value, FunctionType):
        yield value.__module__, value.__qualname__
        if id(value) not in seen and not _is_versioned(value.__module__):
            seen.add(id(value))
            cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
            yield from _facts((value.__code__, value.__defaults__), seen)
            names = list(_names(value.__code__))
            for used in (*cells, *map(value.__globals__.get, names)):
                for reached in _with_attributes(used, names, set()):
                    yield from _facts(reached, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames
        yield from _facts(value.co_consts, seen)
    elif isinstance(value, numba.core.dispatcher.Dispatcher):
        for option, choice in sorted(value.targetoptions.items()):
            yield option, sorted(choice) if isinstance(choice, set) else choice
        yield sorted(value.locals.items())
        yield from _facts(value.py_func, seen)
    elif isinstance(value, numba.extending._Intrinsic):
        yield from _facts(value._defn, seen)
    elif isinstance(value, tuple):
        yield len(value), getattr(value, "_fields", None)
        for part in value:
            yield from _facts(part, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, value.tobytes()
    elif isinstance(value, frozenset):  # what `in {1, 2}` compiles to
        yield sorted(map(repr, value))
    elif isinstance(value, Enum):
        yield repr(value)
    elif isinstance(value, _PLAIN):
        yield value
    elif isinstance(value, type):
        yield value.__module__, value.__name__, getattr(value, "_fields", None)
        yield from _facts(tuple(value) if issubclass(value, Enum) else (), seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
    else:
        yield type(value).__name__


def _is_versioned(module: str | None) -> bool:
    return str(module).partition(".")[0] in _VERSIONED


def _with_attributes(value: Any, names: list[str], modules: set[str]) -> Iterator[Any]:
    """`value` and, if it is a module, what `module.name` can mean for any of the names."""
    yield value
    if isinstance(value, ModuleType) and (module := value.__name__) not in modules:
        modules.add(module)
        for name in () if _is_versioned(module) else names:
            yield from _with_attributes(vars(value).get(name), names, modules)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _layout(argument: Any) -> Iterator[Any]:
    """A numba type, with the fields of its named tuples, which its own name leaves out."""
    yield (
        str(argument),
        getattr(argument, "fields", None),
        getattr(argument, "instance_class", None),
    )
    for member in getattr(argument, "types", ()):
        yield from _layout(member)


def _remove_outdated(path: Path) -> None:
    """Entries for other code stay a while, since a second checkout may share the folder."""
    kernel, code, _ = path.name.split("-")
    for other in path.parent.glob(f"{kernel}-*.kernel"):
        with suppress(OSError):
            if code not in other.name and time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                other.unlink()
