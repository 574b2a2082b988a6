"""Given values in a unit of their own, so that the unit they were written in changes nothing.

Multiplying values by a power of ten changes their last bits, which is enough to break a tie the
other way. So decimals are solved as whole numbers of their last digit. Other values are divided by
a power of ten and rounded up to 37 bits, which leaves every bound valid.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Concatenate, ParamSpec

import numpy as np

from mitlp_opt.core.arrays import Floats
from mitlp_opt.core.control import Control, ConvertedControl, spans
from mitlp_opt.demand.values import ValueSource
from mitlp_opt.problem.problem import Options, Outcome, Problem

_MOST_DECIMALS = 13
_NOISE_ULPS = 16  # what reading a number and multiplying it a few times can add
_DROPPED_BITS = 2**15 - 1
_VALUES_A_CHUNK = 65_536

Extra = ParamSpec("Extra")
Method = Callable[Concatenate[Problem, Options, Control, Extra], Outcome]


def are_whole(*arrays: Floats, unit: float = 1.0, ulps: int = 0) -> bool:
    """Whether every number is a multiple of `unit`, to within `ulps` in its last place."""
    for array in arrays:
        for span in spans(len(array), _VALUES_A_CHUNK):
            units = array[span] / unit
            if (np.abs(units - np.rint(units)) > ulps * 2.0**-53 * np.abs(units)).any():
                return False
    return True


def normalised(*arrays: Floats) -> tuple[float, list[Floats]]:
    """A power of ten, and the finite `arrays` in that unit."""
    largest = max(max(it.max(initial=0.0), -it.min(initial=0.0)) for it in arrays)
    if largest < 1e-290:
        return 1.0, list(arrays)
    top = math.floor(math.log10(largest) + 1e-12)
    for exponent in range(top, top - _MOST_DECIMALS, -1):
        unit = 10.0**exponent
        if are_whole(*(it[:64] for it in arrays), *arrays, unit=unit, ulps=_NOISE_ULPS):
            if unit == 1 and are_whole(*arrays):
                return unit, list(arrays)
            return unit, [np.rint(it / unit) for it in arrays]
    return 10.0**top, [_rounded_up(it / 10.0**top) for it in arrays]


def _rounded_up(numbers: Floats) -> Floats:
    """In place. A number that only noise lifts above a step of the grid stays on that step."""
    for span in spans(len(numbers), _VALUES_A_CHUNK):
        bits = numbers[span].view(np.int64)
        bits += np.where(bits < 0, _NOISE_ULPS, _DROPPED_BITS - _NOISE_ULPS)
        bits &= ~_DROPPED_BITS
    return numbers


def has_given_values(problem: Problem) -> bool:
    """A city's utilities are computed in a fixed unit, and need no other."""
    return type(problem.source.origin) is ValueSource


def in_own_unit(method: Method[Extra]) -> Method[Extra]:
    """Run `method` on normalised values, and give its figures in the caller's unit."""

    @wraps(method)
    def run(
        problem: Problem,
        options: Options,
        control: Control,
        /,
        *args: Extra.args,
        **named: Extra.kwargs,
    ) -> Outcome:
        if not has_given_values(problem):
            return method(problem, options, control, *args, **named)
        columns = problem.source.outline(control).columns
        unit, (value, bonus) = normalised(columns.value, problem.bonus)
        source = ValueSource(columns._replace(value=value), len(problem.counts))
        scaled = replace(problem, source=source, bonus=bonus)
        converted = ConvertedControl(control, lambda it: it * unit)
        outcome = method(scaled, options, converted, *args, **named)
        if (plan := outcome.plan) is not None:
            rows = plan.assignment
            plan = plan._replace(assignment=rows._replace(value=rows.value * unit))
        bound = None if outcome.bound is None else outcome.bound * unit
        return replace(outcome, plan=plan, bound=bound)

    return run
