"""Kernels for matrix products: one schedule, given a matrix instruction and a copy engine."""
