"""What the benchmarks and the GPU tests share: workloads, the upstream peer, and timing."""
