"""Runs on threads, on other machines and in real time, and what they leave behind."""
