"""From the probe kit's traces to a profile, and the proof of that profile."""

from nicsim_calibration.traces.fit import calibrate_trace
from nicsim_calibration.traces.proof import Proof, Prover
from nicsim_calibration.traces.reader import Trace, read_trace

__all__ = ["Proof", "Prover", "Trace", "calibrate_trace", "read_trace"]
