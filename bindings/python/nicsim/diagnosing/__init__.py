"""From a host's counters to the cause of its loss, the fix, and what the fix will do."""

from nicsim.diagnosing.diagnosis import Diagnosis, diagnose

__all__ = ["Diagnosis", "diagnose"]
