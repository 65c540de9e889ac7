#!/usr/bin/env python3
"""Writes the profile generic: scripts/learn_generic.py [--measurements DIR]"""

from pathlib import Path

from testbeds.commands import learn_generic, main

if __name__ == "__main__":
    main(learn_generic, Path(__file__).resolve().parent.parent)
