"""The search and its statistics. Nothing here knows of scenarios."""
