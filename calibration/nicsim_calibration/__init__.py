"""Fits a profile to measurements, and scores a profile against them."""

from nicsim_calibration.calibration import Calibration, Fitted, calibrate
from nicsim_calibration.suggestion import Suggestion
from nicsim_calibration.validation import (
    Comparison,
    Coverage,
    FigureError,
    Ordering,
    Validation,
    validate,
)

__all__ = [
    "Calibration",
    "Comparison",
    "Coverage",
    "FigureError",
    "Fitted",
    "Ordering",
    "Suggestion",
    "Validation",
    "calibrate",
    "validate",
]
