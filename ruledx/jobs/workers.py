"""Running splits in parallel through joblib: on this machine, or on a Dask cluster."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from ruledx.errors import RuledxError
from ruledx.jobs.job import Advance

Result = TypeVar("Result")
_CONNECT_SECONDS = 10


@contextmanager
def one_thread() -> Iterator[None]:
    """Results then do not depend on the cores: the order of a sum changes its last digits."""
    with threadpool_limits(1), warnings.catch_warnings():
        # A network's cap on iterations is one of its settings, and nothing for the user to mend.
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


def in_parallel(
    work: Callable[..., Result],
    tasks: Iterable[Iterable[Any]],
    jobs: int | None,
    advance: Advance = lambda: None,
    *,
    threads: bool = False,
) -> list[Result]:
    """`work(*task)` for each task, in order, on `jobs` workers or else on all there are.

    Threads start at once, and suit short work in libraries that release the interpreter.
    """
    parallel = Parallel(
        jobs or -1,
        require="sharedmem" if threads else None,
        return_as="generator",
        batch_size=1,
        max_nbytes=None,
    )
    results = []
    for result in parallel(delayed(work)(*task) for task in tasks):
        results.append(result)
        advance()
    return results


@contextmanager
def dask_cluster(address: str | None) -> Iterator[None]:
    """Send joblib's work to the Dask scheduler at `address`, if one is given."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise RuledxError('--dask needs Dask: pip install "dask[distributed]".') from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise RuledxError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError as error:
            raise RuledxError(
                f"The Dask cluster has no worker. Start one with `dask worker {address}`."
            ) from error
        with parallel_config(backend="dask"):
            yield
