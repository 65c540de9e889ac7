#!/usr/bin/env python3
"""Writes docs/strangers.md: scripts/strangers.py [--measurements DIR]"""

from pathlib import Path

from testbeds.commands import main, strangers

if __name__ == "__main__":
    main(strangers, Path(__file__).resolve().parent.parent)
