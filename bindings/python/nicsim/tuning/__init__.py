"""Finds a host's highest rate, and the settings that serve a goal best."""

from nicsim.tuning.rate_search import Capacity, capacity
from nicsim.tuning.tuner import Tuning, tune

__all__ = ["Capacity", "Tuning", "capacity", "tune"]
