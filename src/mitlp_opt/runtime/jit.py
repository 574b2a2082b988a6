"""The one way in which hot loops are compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def inner(function: Function) -> Function:
    """Compile a function that only kernels call, which spares it a Python wrapper."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def summing(function: Function) -> Function:
    """As `inner`, but sums may be taken in any order, which lets them use vector instructions."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(**options, fastmath={"reassoc", "nsz"})(function))


@contextmanager
def watch_compiler(on_start: Callable[[], None], on_end: Callable[[], None]) -> Iterator[None]:
    """Call back around each compilation. Loading a kernel from disk is not one."""

    class Listener(event.Listener):  # type: ignore[misc]
        depth = 0  # a kernel's callees are compiled inside its own compilation

        def on_start(self, _: object) -> None:
            self.depth += 1
            if self.depth == 1:
                on_start()

        def on_end(self, _: object) -> None:
            self.depth -= 1
            if self.depth == 0:
                on_end()

    with event.install_listener("numba:compile", Listener()):
        yield
