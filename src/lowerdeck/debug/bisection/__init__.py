"""Finds the pass, the rewrite and the op behind a wrong result."""
