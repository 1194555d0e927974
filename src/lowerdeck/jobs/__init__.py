"""Compilation as a service: cached, isolated and in parallel. A cache hit imports no MLIR."""
