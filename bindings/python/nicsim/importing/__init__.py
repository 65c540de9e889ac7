"""Reads saved output of Linux's tools into a scenario and measurements."""

from nicsim.importing.imported import Imported, import_files

__all__ = ["Imported", "import_files"]
