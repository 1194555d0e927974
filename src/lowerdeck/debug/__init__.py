"""Crashes and wrong results: isolation, reproducers, reduction, bisection and traces."""
