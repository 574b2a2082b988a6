"""The column kernel on its own, which the public calls do not expose."""

import math
import time
import zlib

import numpy as np

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.problem.store import stream_columns

_SITES = 4000


def problem_of(instance):
    """The problem that the instance's own query asks."""
    with Control() as control:
        return build_problem(instance.data, instance.data.query, control)


def count_pairs(problem, sites, threads) -> int:
    with Control(threads=threads) as control:
        return sum(len(made.value) for _, made in stream_columns(problem, sites, control))


def fingerprint(problem, sites, threads) -> int:
    checksum = 0
    with Control(threads=threads) as control:
        for _, made in stream_columns(problem, sites, control):
            for array in (made.lengths, made.customer, made.value):
                checksum = zlib.crc32(array.tobytes(), checksum)
    return checksum


def columns(log, path):
    """The best of two passes over a random sample of sites, with one thread and with two."""
    problem = problem_of(mo.load(path))
    sites = np.random.default_rng(0).permutation(len(problem.site_ids))[:_SITES].astype(np.int32)
    log.note(same=fingerprint(problem, sites, 1) == fingerprint(problem, sites, 2))
    best = {1: math.inf, 2: math.inf}
    for threads in (1, 2, 1, 2):
        started = time.perf_counter()
        pairs = count_pairs(problem, sites, threads)
        best[threads] = min(best[threads], time.perf_counter() - started)
    log.note(pairs=pairs, one=best[1], two=best[2])
