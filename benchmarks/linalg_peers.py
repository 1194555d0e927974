"""IREE as a peer, and a clock that treats every compiler's kernels alike."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile

from linalg_compile_time import IREE_FLAGS

_WARM_UP_CALLS = 3
_TIMED_CALLS = 11


def gpu_microseconds(call: Callable[[], object]) -> float:
    """The median, over some calls, of the time for which the GPU works on one.

    CUPTI sees the kernels, copies and fills of every runtime in the process. The gaps between
    them, which depend on the host, are left out.
    """
    for _ in range(_WARM_UP_CALLS):  # IREE's inputs reach the GPU only when first touched.
        call()
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        for _ in range(_TIMED_CALLS):
            call()
        torch.cuda.synchronize()
    events = [event for event in profiler.events() if event.device_type.name == "CUDA"]
    events.sort(key=lambda event: event.time_range.start)
    per_call, extra = divmod(len(events), _TIMED_CALLS)
    if extra or not per_call:
        raise RuntimeError(f"the profiler saw {len(events)} events in {_TIMED_CALLS} calls")
    times = [float(event.time_range.elapsed_us()) for event in events]
    return statistics.median(sum(times[i : i + per_call]) for i in range(0, len(times), per_call))


def compile_with_iree(path: Path) -> bytes | None:
    """The module, or None where IREE cannot compile it."""
    from iree.compiler import CompilerToolError, compile_file

    try:
        return bytes(compile_file(str(path), extra_args=IREE_FLAGS))
    except CompilerToolError:
        return None


def iree_call(module: bytes, inputs: Sequence[torch.Tensor]) -> Callable[[], None]:
    from iree import runtime

    device, instance = _iree_device(), runtime.VmInstance()
    program = runtime.VmModule.copy_buffer(instance, module)
    context = runtime.VmContext(instance, [runtime.create_hal_module(instance, device), program])
    elements = {
        torch.float16: (torch.int16, runtime.HalElementType.FLOAT_16),
        torch.bfloat16: (torch.int16, runtime.HalElementType.BFLOAT_16),
        torch.float32: (torch.int32, runtime.HalElementType.FLOAT_32),
    }
    arguments = runtime.VmVariantList(len(inputs))
    for tensor in inputs:
        bits, element = elements[tensor.dtype]
        view = device.allocator.allocate_buffer_copy(
            memory_type=runtime.MemoryType.DEVICE_LOCAL,
            allowed_usage=runtime.BufferUsage.DEFAULT,
            device=device,
            buffer=tensor.view(bits).cpu().numpy(),
            element_type=element,
        )
        arguments.push_ref(view)
    main = program.lookup_function("main")
    return lambda: context.invoke(main, arguments, runtime.VmVariantList(1))


@cache
def _iree_device() -> Any:
    from iree import runtime

    return runtime.get_device("cuda")
