"""Bundles and launching. Nothing here imports MLIR."""
