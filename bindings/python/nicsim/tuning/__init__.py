"""Finds a host's highest rate, the cores that a load needs, and the best settings for a goal."""

from nicsim.tuning.rate_search import Capacity, capacity
from nicsim.tuning.sizing import Size, size
from nicsim.tuning.tuner import Tuning, tune

__all__ = ["Capacity", "Size", "Tuning", "capacity", "size", "tune"]
