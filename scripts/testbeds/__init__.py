"""Scores the published testbeds against their targets, and writes the accuracy page."""
