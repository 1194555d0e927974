"""What the generators of kernels share: index arithmetic and a kernel builder."""
