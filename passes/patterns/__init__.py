"""Shared pattern sets: each fills an MLIR `RewritePatternSet`."""
