"""A Dask cluster as an executor."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from mitlp_opt.errors import InputError

_SECONDS_TO_CONNECT = 10


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            'A scheduler needs Dask. In a clone of mitlp-opt, run: pip install ".[dask]"'
        ) from error
    if not isinstance(address, str) or not address.strip():  # Dask would start a cluster itself
        raise InputError(f"scheduler must be an address such as tcp://HOST:8786, not {address!r}")
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False)
