"""How many cores to use."""

import os

from nicsim._core import InputError

MAX_JOBS = 1024


def job_count(jobs: int | None) -> int:
    """How many threads work at a time: by default, one for each core."""
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"jobs: {jobs} is out of range; allowed: 1 to {MAX_JOBS}")
    return jobs or _usable_cores()


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
