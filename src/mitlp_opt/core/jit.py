"""The one way in which hot loops are compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, event
from numba.extending import intrinsic

from mitlp_opt.core.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Without its runtime numba counts no references to arrays. That atomic counting can cost several
# times a kernel's own work, and makes threads contend. In return, kernels cannot allocate.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    dispatcher = numba.njit(**_OPTIONS, nogil=True)(function)
    dispatcher._cache = KernelCache(dispatcher)
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """Compile a function that only kernels call, which spares it a Python wrapper."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function))


def summing(function: Function) -> Function:
    """As `inner`, but sums may be taken in any order, which lets them use vector instructions."""
    reorder = {"reassoc", "nsz"}
    return cast(
        Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, fastmath=reorder)(function)
    )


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


_READ, _KEEP_NEAR, _DATA = 0, 3, 1


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, index)` hints that a kernel will soon read there, so cache misses overlap.

    The array is contiguous. An index out of range is harmless.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, word(_READ), word(_KEEP_NEAR), word(_DATA)])

    return types.void(array, types.int64), emit


prefetch: Any = intrinsic(_prefetch)
