"""Host functions as plain data, and running them without MLIR."""
