"""The `gpu.subgroup_mma_*` ops, on chips with and without instructions for them."""
