"""The model as Python sees it: scenarios, results, their keys, policies and intervals."""
