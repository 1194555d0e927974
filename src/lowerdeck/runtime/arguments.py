"""Checks arguments against parameters, and launch shapes against kernels and chips."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

from lowerdeck.errors import LaunchError
from lowerdeck.runtime import tensor_map
from lowerdeck.runtime.device import LaunchShape
from lowerdeck.runtime.elements import Element, get_element
from lowerdeck.runtime.spec import Dim3, KernelSpec, Parameter
from lowerdeck.runtime.view import View, row_major_strides
from lowerdeck.targets import Target

Extents = int | Sequence[int]
"""One to three sizes; those left out are 1."""


def check_count(callee: str, parameters: Sequence[Parameter], count: int) -> None:
    if count != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        plural = "" if len(parameters) == 1 else "s"
        raise LaunchError(
            f"{callee!r} takes {len(parameters)} argument{plural} ({names}), not {count}"
        )


def refusal(callee: str, parameter: Parameter, reason: object) -> LaunchError:
    return LaunchError(f"argument {parameter.name!r} of {callee!r} ({parameter.type}): {reason}")


def is_tensor_map(parameter: Parameter) -> bool:
    return parameter.type.startswith(tensor_map.TYPE_NAME)


def takes_array(parameter: Parameter) -> bool:
    return parameter.type.startswith(("memref<", "!llvm.ptr", tensor_map.TYPE_NAME))


def encode_scalar(element: Element, value: Any) -> bytes:
    if isinstance(value, View):
        raise LaunchError("expected a number, got an array")
    try:
        return element.encode(value)
    except OverflowError:
        raise LaunchError("the value is out of range") from None
    except (TypeError, ValueError):
        expected = {"integer": "an integer", "vector": f"{len(element.lanes)} numbers"}
        got = type(value).__name__
        raise LaunchError(f"expected {expected.get(element.kind, 'a number')}, got {got}") from None


def require_view(value: object) -> View:
    if not isinstance(value, View):
        raise LaunchError(f"expected a NumPy or DLPack array, got {type(value).__name__}")
    return value


def fit_elements(element: Element, view: View) -> View:
    """`view` as an array of `element`. An array of vectors has their lanes as its last axis."""
    given = get_element(view.element)
    if element.lanes and not given.lanes and element.lanes[0].accepts(given):
        step = element.size // given.size
        packed = view.shape[-1:] == (len(element.lanes),) and view.strides[-1] == 1
        if not packed or any(stride % step for stride in view.strides[:-1]):
            raise LaunchError(f"expected a last axis of {len(element.lanes)} contiguous lanes")
        strides = tuple(stride // step for stride in view.strides[:-1])
        return View(view.address, element.name, view.shape[:-1], strides, view.writable)
    if not element.accepts(given):
        raise LaunchError(f"expected elements of {element.numpy_name}, got {given.numpy_name}")
    return view._replace(element=element.name)


def fit_view(parameter: Parameter, view: View) -> View:
    """`view` as the memref `parameter` sees it."""
    view = fit_elements(get_element(parameter.element), view)
    shape = tuple(view.shape)
    if len(shape) != len(parameter.shape):
        raise LaunchError(f"expected rank {len(parameter.shape)}, got shape {shape}")
    if any(want not in (None, size) for want, size in zip(parameter.shape, shape, strict=True)):
        raise LaunchError(f"expected shape {_spell(parameter.shape)}, got {shape}")
    wanted = row_major_strides(shape) if parameter.strides is None else parameter.strides
    strides = tuple(s if w is None else w for w, s in zip(wanted, view.strides, strict=True))
    # No step is ever taken along an axis of one element, so libraries give it any stride.
    steps = zip(shape, strides, view.strides, strict=True)
    if view.size and any(size > 1 and want != stride for size, want, stride in steps):
        expected = (
            "a contiguous array" if parameter.strides is None else f"strides {_spell(wanted)}"
        )
        raise LaunchError(f"expected {expected}, got strides {view.strides} (in elements)")
    offset = view.offset if parameter.offset is None else parameter.offset
    fitted = view._replace(shape=shape, strides=strides, offset=offset)
    if fitted.address % (alignment := natural_alignment(fitted)):
        raise misaligned(alignment)
    return fitted


def natural_alignment(view: View) -> int:
    element = get_element(view.element)
    return element.size // (2 if element.kind == "complex" else 1) if view.size else 1


def misaligned(alignment: int) -> LaunchError:
    return LaunchError(f"the array's address is not a multiple of {alignment} bytes")


def check_shape(
    spec: KernelSpec,
    target: Target,
    grid: Extents,
    block: Extents,
    cluster: Extents | None,
    dynamic_shared_bytes: int,
) -> LaunchShape:
    """The launch as its author wrote it, with the user's own dynamic workgroup memory."""
    try:
        shape = LaunchShape(
            _dim3("grid", grid, 0, target.max_grid),
            _dim3("block", block, 1, target.max_block),
            _shared_bytes(spec, target, dynamic_shared_bytes),
            None if cluster is None else _dim3("cluster", cluster, 1, target.max_grid),
        )
        if (threads := math.prod(shape.block)) > target.max_threads_per_block:
            raise LaunchError(
                f"block {shape.block} has {threads} threads, "
                f"and the limit is {target.max_threads_per_block}"
            )
        for name, given, known in [
            ("grid", shape.grid, spec.known_grid),
            ("block", shape.block, spec.known_block),
        ]:
            if known not in (None, given) and 0 not in given:
                raise LaunchError(f"its known_{name}_size is {known}, but the {name} is {given}")
        if shape.cluster and not target.has("clusters"):
            raise LaunchError("this chip has no clusters")
        if shape.cluster and any(map(operator.mod, shape.grid, shape.cluster)):
            raise LaunchError(f"cluster {shape.cluster} does not divide grid {shape.grid}")
    except LaunchError as error:
        raise LaunchError(f"cannot launch {spec.name!r} on {target.chip}: {error}") from None
    return shape


def _dim3(name: str, extents: Extents, least: int, limits: Dim3) -> Dim3:
    try:
        sizes = [*map(operator.index, extents if isinstance(extents, Sequence) else [extents])]
    except TypeError:
        sizes = []
    if not 1 <= len(sizes) <= 3:
        raise LaunchError(f"the {name} must be one to three integers, not {extents!r}")
    x, y, z = [*sizes, 1, 1][:3]
    for axis, size, limit in zip("xyz", (x, y, z), limits, strict=True):
        if not least <= size <= limit:
            raise LaunchError(f"the {name}'s {axis} size must be {least} to {limit}, not {size}")
    return x, y, z


def _shared_bytes(spec: KernelSpec, target: Target, requested: int) -> int:
    if not hasattr(requested, "__index__") or requested < 0:
        raise LaunchError(f"dynamic_shared_bytes must be a number of bytes, not {requested!r}")
    planned = spec.entries[-1].shared_bytes
    if planned + requested > target.max_shared_bytes:
        raise LaunchError(
            f"{planned} planned and {requested} dynamic bytes of workgroup memory "
            f"are over the limit of {target.max_shared_bytes}"
        )
    return int(requested)


def _spell(sizes: Sequence[int | None]) -> str:
    return str(tuple(sizes)).replace("None", "?")
