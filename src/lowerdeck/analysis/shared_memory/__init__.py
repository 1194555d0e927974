"""Plans a kernel's workgroup memory: its buffers, their lifetimes and offsets, and the barriers."""

from lowerdeck.analysis.shared_memory.buffers import Buffer, is_declaration
from lowerdeck.analysis.shared_memory.plan import Placement, SharedMemoryPlan, plan_shared_memory

__all__ = ["Buffer", "Placement", "SharedMemoryPlan", "is_declaration", "plan_shared_memory"]
