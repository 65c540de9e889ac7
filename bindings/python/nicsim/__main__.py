"""Lets `python -m nicsim` stand for the `nicsim` command."""

from nicsim.cli import main

main()
