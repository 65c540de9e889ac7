"""Fits a profile to measurements, and scores a profile against them."""

from nicsim_calibration.fit.calibration import Calibration, Fitted, calibrate
from nicsim_calibration.fit.suggestion import Suggestion
from nicsim_calibration.fit.validation import (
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
