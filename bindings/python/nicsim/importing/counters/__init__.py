"""Reads counters a line at a time, since what people paste is grepped, quoted and cut short."""

from nicsim.importing.counters.count import Count, Kind
from nicsim.importing.counters.scanner import Scan, scan

__all__ = ["Count", "Kind", "Scan", "scan"]
