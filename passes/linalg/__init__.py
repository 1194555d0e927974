"""From linalg on buffers to kernels: loop nests, their fusion and their schedules."""
