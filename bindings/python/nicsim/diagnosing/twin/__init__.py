"""A simulated host that gives the same counters, on which fixes are tried."""

from nicsim.diagnosing.twin.trying import Twin, build_twin

__all__ = ["Twin", "build_twin"]
