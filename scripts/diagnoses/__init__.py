"""Faulty hosts, simulated and real, on which `nicsim diagnose` is scored."""
