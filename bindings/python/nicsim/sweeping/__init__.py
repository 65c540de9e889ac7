"""Runs a scenario at many points."""

from nicsim.sweeping.sweeper import sweep

__all__ = ["sweep"]
