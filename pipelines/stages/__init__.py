"""The stages of the lowering, in one file each."""
