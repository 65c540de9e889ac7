"""Runs tasks in other processes or on other machines, in order and in batches."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ProcessPoolExecutor,
    wait,
)
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

from nicsim._core import InputError, __version__

# A batch should outlast the cost of sending it, and still be little to lose.
_BATCH_S = 0.25
_LARGEST_BATCH = 64
_BATCHES_PER_JOB = 3
_ANSWER_TIMEOUT_S = 10
_WATCH_EVERY_S = 1

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")


def map_in_batches(
    executor: Executor,
    jobs: int,
    task: Callable[[_Item], _Outcome],
    items: Iterable[_Item],
    fatal: Callable[[_Item], _Outcome],
) -> Iterator[_Outcome]:
    """Yields `task(item)` for each item in order, drawing on `items` only as needed.

    An item that ends its worker even when it runs alone gives `fatal(item)`.
    """

    def submit(batch: list[_Item]) -> Future[tuple[list[_Outcome], float]]:
        return executor.submit(_run_batch, __version__, task, batch)

    source = iter(items)
    pending: deque[tuple[list[_Item], Future[tuple[list[_Outcome], float]]]] = deque()
    size = 1
    try:
        while True:
            # New work would share the fate of the old, or spoil the trial of an item alone.
            while (
                len(pending) < jobs * _BATCHES_PER_JOB
                and not any(future.done() and _lost_its_worker(future) for _, future in pending)
                and (batch := list(islice(source, size)))
            ):
                pending.append((batch, submit(batch)))
            if not pending:
                return
            batch, future = pending.popleft()
            if _lost_its_worker(future):
                wait([other for _, other in pending])
                for item in batch:
                    alone = submit([item])
                    yield fatal(item) if _lost_its_worker(alone) else alone.result()[0][0]
                size = 1
                continue
            outcomes, seconds = future.result()
            fitting = int(_BATCH_S * len(outcomes) / max(seconds, 1e-6))
            size = max(1, min(fitting, 2 * size, _LARGEST_BATCH))
            yield from outcomes
    except (BrokenExecutor, CancelledError) as error:
        raise RuntimeError(
            f"the executor stopped: {str(error) or 'a task was cancelled'}"
        ) from error
    finally:
        for _, future in pending:
            future.cancel()


def _lost_its_worker(future: Future[Any]) -> bool:
    """Waits for it. Dask is optional, so its exception is known by name."""
    error = future.exception()
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"


def _run_batch(
    version: str, task: Callable[[_Item], _Outcome], batch: list[_Item]
) -> tuple[list[_Outcome], float]:
    if version != __version__:
        raise RuntimeError(f"a worker has nicsim {__version__}, and the sweep has {version}")
    began = time.perf_counter()
    return [task(item) for item in batch], time.perf_counter() - began


class LocalProcesses(Executor):
    """A pool of processes that outlives the death of one, and does not wait for them at its end."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._context = multiprocessing.get_context("spawn")
        self._lifeline, self._held = self._context.Pipe(duplex=False)
        self._pool = self._new_pool()

    def submit(self, fn: Callable[..., _Outcome], /, *args: Any, **kwargs: Any) -> Future[_Outcome]:
        """As in any executor."""
        # New processes inherit the mask. Ctrl-C reaches them too, and is this process's to handle.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with suppress(BrokenExecutor):
                return self._pool.submit(fn, *args, **kwargs)
            self._release_feeder()
            self._pool = self._new_pool()
            return self._pool.submit(fn, *args, **kwargs)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Ends the processes, whatever they are doing."""
        self._held.close()
        self._release_feeder()
        self._pool.shutdown(wait, cancel_futures=cancel_futures)

    def _release_feeder(self) -> None:
        """Before 3.11.5, Python's pool writes for ever to a full pipe whose workers have died."""
        if queue := getattr(self._pool, "_call_queue", None):
            queue._reader.close()

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self._jobs, self._context, _end_with, (self._lifeline,))


def _end_with(lifeline: Any) -> None:
    """The pipe closes when the pool is shut down, and also if its owner is killed."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def dask_executor(address: str, warn: Callable[[str], None]) -> Iterator[tuple[Executor, int]]:
    """The cluster behind a scheduler, and its threads. It runs a lost worker's tasks again.

    `warn` is told, from another thread, whenever the cluster can no longer work.
    """
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'nicsim[dask]'") from None
    # Dask, Tornado and asyncio log a traceback each for what is reported here in a sentence.
    logging.disable(logging.ERROR)
    try:
        client = Client(address, timeout=_ANSWER_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there: {error}") from None
    ended = threading.Event()

    def threads() -> int:
        return sum(client.nthreads(callback_timeout=_ANSWER_TIMEOUT_S).values())

    def watch(had_workers: bool) -> None:
        while not ended.wait(_WATCH_EVERY_S):
            try:
                has_workers = threads() > 0
                trouble = "has lost all its workers, so the sweep waits for one"
            except Exception:
                has_workers, trouble = False, "does not answer, so the sweep waits for it"
            if had_workers and not has_workers and not ended.is_set():
                warn(f"the Dask scheduler at {address} {trouble}; Ctrl-C stops it")
            had_workers = has_workers

    with client:
        try:
            if not (count := threads()):
                warn(f"{address} has no workers yet, so the sweep waits for one")
            threading.Thread(target=watch, args=(count > 0,), daemon=True).start()
            yield client.get_executor(pure=False), count
        except ImportError as error:
            raise RuntimeError(f"{address}: a worker lacks nicsim: {error}") from error
        except Exception as error:
            if client.status == "running":
                raise
            raise RuntimeError(f"{address}: the Dask scheduler is gone") from error
        finally:
            ended.set()
