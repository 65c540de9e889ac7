"""Fits a profile to measurements, and scores a profile against them."""

from nicsim_calibration.calibration import Calibration, Fitted, calibrate
from nicsim_calibration.validation import Comparison, FigureError, Validation, validate

__all__ = [
    "Calibration",
    "Comparison",
    "FigureError",
    "Fitted",
    "Validation",
    "calibrate",
    "validate",
]
