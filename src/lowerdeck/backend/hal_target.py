"""A `Target` as IREE describes one."""

from __future__ import annotations

from lowerdeck.ir import bindings
from lowerdeck.targets import Target

_BACK_ENDS = {"nvvm": '"cuda", "cuda-nvptx-fb"', "rocdl": '"rocm", "rocm-hsaco-fb"'}


def executable_target(target: Target) -> str:
    """The text of the `#hal.executable.target` attribute."""
    bindings.require_iree(f"lowering for {target.chip}")
    workgroup_processor = (
        "compute = fp64|fp32|fp16|int64|int32|int16|int8, storage = b64|b32|b16|b8, "
        f"subgroup = shuffle|arithmetic, subgroup_size_choices = [{target.subgroup_size}], "
        f"max_workgroup_sizes = {list(target.max_block)}, "
        f"max_thread_count_per_workgroup = {target.max_threads_per_block}, "
        f"max_workgroup_memory_bytes = {target.max_shared_bytes}, "
        f"max_workgroup_counts = {list(target.max_grid)}"
    )
    info = (
        f'#iree_gpu.target<arch = "{target.chip}", features = "{target.llvm_features}", '
        f"wgp = <{workgroup_processor}>>"
    )
    back_end = _BACK_ENDS[target.dialect]
    return f"#hal.executable.target<{back_end}, {{iree_codegen.target_info = {info}}}>"
