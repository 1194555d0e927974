"""Shrinks a pipeline and its input while they keep failing in the same way."""
