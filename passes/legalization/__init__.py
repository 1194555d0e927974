"""Support for the passes that lower device code to what the conversion to LLVM takes."""
