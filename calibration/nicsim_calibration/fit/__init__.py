"""Fits a profile to tables of measurements, and scores it against others."""
