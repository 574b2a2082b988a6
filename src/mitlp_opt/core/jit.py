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

LANES = 8  # in a row of a table of weights, which makes the row one cache line
_WEIGHT = ir.IntType(64)
_ROW = ir.VectorType(_WEIGHT, LANES)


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


LOOK_AHEAD = 12  # how many rows ahead a loop asks for the memory that it will read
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


# Numba does not reliably use vector instructions for a loop as short as a row, so the two
# operations on whole rows are written out. A table is its rows of int64, end to end.


def _address(context: Any, builder: Any, kind: Any, table: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, table).data
    first = builder.gep(data, [builder.mul(row, _WEIGHT(LANES))])
    return builder.bitcast(first, _ROW.as_pointer())


def _in_every_lane(builder: Any, weight: Any) -> Any:
    first = builder.insert_element(_ROW(None), weight, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _define_shorten_row(_: Any, table: Any, row: Any, other: Any, weight: Any) -> Any:
    """`table[row] = minimum(table[row], table[other] + weight)`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, *rows, length = arguments
        here, there = (_address(context, builder, table, array, each) for each in rows)
        old = builder.load(here, align=8)
        new = builder.add(builder.load(there, align=8), _in_every_lane(builder, length))
        builder.store(builder.select(builder.icmp_signed("<", new, old), new, old), here, align=8)

    return types.void(table, types.int64, types.int64, types.int64), emit


def _define_lanes_within(
    _: Any, table: Any, row: Any, other_table: Any, other_row: Any, limit: Any
) -> Any:
    """A bit for each lane in which `table[row] + other_table[other_row] <= limit`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        one = builder.load(_address(context, builder, table, *arguments[:2]), align=8)
        other = builder.load(_address(context, builder, other_table, *arguments[2:4]), align=8)
        most = _in_every_lane(builder, arguments[4])
        is_within = builder.icmp_signed("<=", builder.add(one, other), most)
        return builder.zext(builder.bitcast(is_within, ir.IntType(LANES)), _WEIGHT)

    return types.int64(table, types.int64, other_table, types.int64, types.int64), emit


shorten_row: Any = intrinsic(_define_shorten_row)
lanes_within: Any = intrinsic(_define_lanes_within)
