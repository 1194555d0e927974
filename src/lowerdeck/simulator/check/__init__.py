"""Finds races, reads of uninitialised memory and the other faults that a GPU lets pass."""
