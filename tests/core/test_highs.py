"""HiGHS beside the caller's own forks and own highspy."""

import subprocess
import sys

import pytest

# The caller's solver has a pool of threads before the fork, whatever the number of cores.
FORKING = """
import multiprocessing, highspy, numpy as np, mitlp_opt as mo
from mitlp_opt.core import highs
from mitlp_opt.methods.exact import branching, method, search

sizes = {"mip_size_a_branch": 10**6, "sparse_mip_size_a_branch": 10**6}
at_once = branching.Tuning(first_residual_after=1, first_mip_after=1, **sizes)
method.Search = lambda *given: search.Search(*given[:3], at_once)  # or it would need no HiGHS

def own_highspy(threads):
    own = highspy.Highs()
    own.silent()
    own.setOptionValue("threads", threads)
    x, y = own.addIntegral(0, 9), own.addIntegral(0, 9)
    own.addConstr(2 * x + 3 * y <= 20)
    own.maximize(3 * x + 4 * y)
    assert own.getObjectiveValue() == 29

def solve():
    runs.clear()
    values = np.random.default_rng(0).random((25, 100))
    values[values < 0.75] = np.nan
    exact = mo.solve(mo.Instance.from_matrix(values, capacity=20), 8, gap=0)
    used_highs = bool(runs)
    plain = mo.solve(mo.Instance.from_matrix(values[:8, :30]), 2, method="mip")
    return exact.status, used_highs, round(exact.objective + plain.objective, 9)

runs, run = [], highs._run
highs._run = lambda solver: (runs.append(1), run(solver))
first = solve()
own_highspy(5)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(solve).get(100) == first
own_highspy(5)
print(first[0], first[1])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
def test_a_forked_pool_solves_again_and_the_callers_highspy_keeps_its_own_threads():
    done = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True)
    assert done.stdout == "optimal True\n", done.stderr
