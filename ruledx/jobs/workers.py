"""Running splits in parallel through joblib: on this machine, or on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from joblib import Parallel, delayed, parallel_config
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from ruledx.errors import RuledxError
from ruledx.jobs.job import Advance

_CONNECT_SECONDS = 10


@contextmanager
def one_thread() -> Iterator[None]:
    """Make results independent of the number of cores: the order of a sum changes its digits."""
    with threadpool_limits(1), warnings.catch_warnings():
        # A network's limit on iterations is deliberate, so the user needs no warning about it.
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


def in_parallel[Result](
    work: Callable[..., Result],
    tasks: Iterable[Iterable[object]],
    jobs: int | None,
    advance: Advance,
    *,
    threads: bool = False,
) -> list[Result]:
    """Give `work(*task)` for each task, in order, using `jobs` workers or else all cores.

    Threads start faster than processes, and suit short work in libraries that release the GIL.
    With threads, the caller must be inside `one_thread`. A task in a process enters it by itself.
    """
    parallel = Parallel(
        jobs or -1,
        require="sharedmem" if threads else None,
        return_as="generator",
        batch_size=1,
        max_nbytes=None,
    )
    run = work if threads else partial(_on_one_thread, work)
    results = []
    for result in parallel(delayed(run)(*task) for task in tasks):
        results.append(result)
        advance()
    return results


def _on_one_thread[Result](work: Callable[..., Result], *task: object) -> Result:
    with one_thread():
        return work(*task)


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
