#!/usr/bin/env python3
"""Writes docs/accuracy.md and its plots: scripts/accuracy.py [--measurements DIR]"""

from pathlib import Path

from testbeds.commands import accuracy, main

if __name__ == "__main__":
    main(accuracy, Path(__file__).resolve().parent.parent)
