"""Runs lowered IR on the CPU, with all threads of many blocks at once as NumPy arrays."""

DEFAULT_STEP_LIMIT = 10_000_000
