"""Runs tasks in other processes or on other machines, in order and in batches."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from nicsim._core import InputError, __version__

# A batch should outlast the cost of sending it, and still be little to lose.
_BATCH_S = 0.25
_LARGEST_BATCH = 64
_BATCHES_PER_JOB = 3
_CONNECT_TIMEOUT_S = 10

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")


def map_in_batches(
    executor: Executor, jobs: int, task: Callable[[_Item], _Outcome], items: Iterable[_Item]
) -> Iterator[_Outcome]:
    """Yields `task(item)` for each item in order, drawing on `items` only as needed."""
    source = iter(items)
    pending: deque[Future[tuple[list[_Outcome], float]]] = deque()
    size = 1
    try:
        while True:
            while len(pending) < jobs * _BATCHES_PER_JOB and (batch := list(islice(source, size))):
                pending.append(executor.submit(_run_batch, __version__, task, batch))
            if not pending:
                return
            outcomes, seconds = pending.popleft().result()
            fitting = int(_BATCH_S * len(outcomes) / max(seconds, 1e-6))
            size = max(1, min(fitting, 2 * size, _LARGEST_BATCH))
            yield from outcomes
    except (BrokenExecutor, CancelledError) as error:
        raise RuntimeError(
            f"the executor stopped: {str(error) or 'a task was cancelled'}"
        ) from error
    finally:
        for future in pending:
            future.cancel()


def _run_batch(
    version: str, task: Callable[[_Item], _Outcome], batch: list[_Item]
) -> tuple[list[_Outcome], float]:
    if version != __version__:
        raise RuntimeError(f"a worker has nicsim {__version__}, and the sweep has {version}")
    began = time.perf_counter()
    return [task(item) for item in batch], time.perf_counter() - began


@contextmanager
def dask_executor(address: str) -> Iterator[tuple[Executor, int]]:
    """The cluster behind a scheduler, and its threads. It runs a lost worker's tasks again."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'nicsim[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there: {error}") from None
    with client:
        try:
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        except KilledWorker as error:
            raise RuntimeError(f"{address}: each worker that took a point died of it") from error
        except ImportError as error:
            raise RuntimeError(f"{address}: a worker lacks nicsim: {error}") from error
