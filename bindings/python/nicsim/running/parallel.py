"""Runs simulations on threads, in order and with a bounded amount of work in flight."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Self, TypeVar

from nicsim.core.jobs import job_count
from nicsim.core.result import Result, run
from nicsim.core.scenario import Scenario

# Results leave in order, so a slow item holds up those behind it once this many are waiting.
_QUEUED_PER_JOB = 32

_Item = TypeVar("_Item")
_Outcome = TypeVar("_Outcome")


class Workers:
    """A pool of threads whose simulations all stop when its `with` block is left."""

    def __init__(self, jobs: int | None = None) -> None:
        jobs = job_count(jobs)
        self._alone = jobs == 1
        self._window = jobs * _QUEUED_PER_JOB
        self._pool = ThreadPoolExecutor(jobs, thread_name_prefix="nicsim")
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._pool.shutdown(cancel_futures=True)

    def map(self, task: Callable[[_Item], _Outcome], items: Iterable[_Item]) -> Iterator[_Outcome]:
        """Yields `task(item)` for each item in order, drawing on `items` only as needed."""
        if self._alone:  # Handing a short run to another thread costs as much as a tenth of it.
            yield from map(task, items)
            return
        pending: deque[Future[_Outcome]] = deque()
        for item in items:
            pending.append(self._pool.submit(task, item))
            if len(pending) >= self._window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def run(self, scenario: Scenario, interval: bool | list[str] = False) -> Result:
        """Simulates on the calling thread, and gives up if the pool is stopped. For tasks."""
        return run(scenario, interval=interval, progress=self._give_up_if_stopping)

    def _give_up_if_stopping(self, _done: float, _total: float) -> None:
        if self._stopping.is_set():
            raise CancelledError
