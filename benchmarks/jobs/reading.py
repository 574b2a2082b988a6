"""R, the yardstick for work on a city."""

import json
import time
from pathlib import Path

import pyarrow.parquet as pq


def read_parquet(log, path):
    """The median of three readings of all the instance's Parquet files."""
    names = json.loads(Path(path).read_text()).values()
    files = [Path(path).parent / name for name in names if str(name).endswith(".parquet")]
    times = []
    for _ in range(3):
        started = time.perf_counter()
        for file in files:
            pq.read_table(file)
        times.append(time.perf_counter() - started)
    log.note(read_seconds=sorted(times)[1])
