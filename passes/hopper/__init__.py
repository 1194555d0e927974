"""Builders for Hopper's instructions, shared by the lowering of nvgpu ops and by contractions."""
