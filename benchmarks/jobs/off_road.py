"""Loading and solving a city of points, with this source or that of another checkout."""

import sys
import time


def load_and_solve(log, path, off_road, source=None, **options):
    if source:
        sys.path.insert(0, source)
    import mitlp_opt as mo
    from mitlp_opt.core.jit import watch_compiler

    assert mo.__file__.startswith(source or "")
    with watch_compiler(lambda: log.note(compiled=True), lambda: None):
        instance = mo.load(path, threads=log.threads)
        instance = instance if off_road else instance.with_model(off_road=False)
        result = mo.solve(instance, threads=log.threads, **options)
    log.note(objective=result.objective, gap=result.gap, cpu_seconds=time.process_time())
