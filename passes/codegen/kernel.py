"""Builds a kernel and its launch together, from an insertion point in host code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from lowerdeck import ir
from lowerdeck.analysis.kernel_spec import PERSISTENT, SCHEDULED
from lowerdeck.ir import build
from lowerdeck.passes.codegen.index import Index, IndexLike

SCHEDULE = "lowerdeck.schedule"
"""The text of a schedule: on a kernel the one it has, on a linalg op the one it asks for."""


class Kernel:
    """A `gpu.func` under construction."""

    def __init__(self, op: ir.Operation) -> None:
        self.op = op
        self.arguments: list[ir.Value] = []
        """The host values that the launch passes."""
        self._inside: dict[ir.Value, ir.Value] = {}

    def use(self, host_value: ir.Value) -> ir.Value:
        """`host_value` inside the kernel: a copy of a constant, or else an argument."""
        if host_value not in self._inside:
            entry = ir.body(self.op)
            source = ir.defining_op(host_value)
            if source is not None and source.name == "arith.constant":
                inside = source.clone(ir.InsertionPoint.at_block_begin(entry)).result
            else:
                inside = entry.add_argument(host_value.type, self.op.location)
                self.arguments.append(host_value)
            self._inside[host_value] = inside
        return self._inside[host_value]

    def index(self, host_index: IndexLike) -> Index:
        """`use` for a size that may be static."""
        index = Index(host_index)
        return index if index.static is not None else Index(self.use(index.raw))

    def shared(
        self, shape: Sequence[int], element: ir.Type, alignment: int | None = None
    ) -> ir.Value:
        """A new buffer in workgroup memory."""
        space = ir.Attribute.parse("#gpu.address_space<workgroup>")
        type_ = ir.MemRefType.get(list(shape), element, memory_space=space)
        with build.at_start(self.op):
            return build.value("memref.alloc", [], type_, segments=(0, 0), alignment=alignment)

    def thread_id(self, axis: str = "x") -> Index:
        return Index(build.gpu_index("thread_id", axis))

    def block_id(self, axis: str = "x") -> Index:
        return Index(build.gpu_index("block_id", axis))


class DeviceModule:
    """The `gpu.module` that takes the kernels made for a host module."""

    def __init__(self, host: ir.Operation) -> None:
        self._host = host
        self._op: ir.Operation | None = None
        # A compiled program finds its kernels by their bare names.
        named = [*ir.ops_in(ir.body(host)), *ir.kernels(host)]
        self._taken = {ir.symbol_name(op) for op in named if "sym_name" in op.attributes}
        self._suffixes: dict[str, Iterator[int]] = {}

    @contextmanager
    def kernel(
        self,
        name: str,
        *,
        grid: Sequence[IndexLike],
        block: Sequence[int],
        schedule: str,
        final: bool = True,
        cluster: int = 1,
    ) -> Iterator[Kernel]:
        """Moves the insertion point into a new kernel, then launches it where it was.

        `grid` holds host values. Axes left out have size 1. Unless `final`, later passes may
        merge the kernel's threads. Each `cluster` of neighbouring blocks runs together.
        """
        blocks = [Index(size) for size in (*grid, 1, 1)[:3]]
        threads = [*block, 1, 1][:3]
        module = self._module()
        with ir.InsertionPoint(ir.body(module)):
            function = build.op("gpu.func", regions=1, sym_name=self._fresh_name(name))
        kernel = Kernel(function)
        with ir.InsertionPoint(ir.Block.create_at_start(function.regions[0])):
            yield kernel
            build.op("gpu.return")

        attributes = function.attributes
        signature = ir.FunctionType.get([argument.type for argument in kernel.arguments], [])
        attributes["function_type"] = ir.TypeAttr.get(signature)
        attributes["gpu.kernel"] = ir.UnitAttr.get()
        attributes["known_block_size"] = ir.DenseI32ArrayAttr.get(threads)
        is_known = all(size.static and size.static < 2**31 for size in blocks)
        if is_known and PERSISTENT not in attributes:  # The launcher may cut that one down.
            attributes["known_grid_size"] = ir.DenseI32ArrayAttr.get([size.raw for size in blocks])
        attributes[SCHEDULE] = ir.StringAttr.get(schedule)
        if final:
            attributes[SCHEDULED] = ir.UnitAttr.get()

        together = (cluster, 1, 1) if cluster > 1 else ()
        shape = [Index(size).value for size in (*blocks, *threads, *together)]
        build.op(
            "gpu.launch_func",
            [*shape, *kernel.arguments],
            segments=(0, 1, 1, 1, 1, 1, 1, *[int(cluster > 1)] * 3, 0, len(kernel.arguments), 0),
            kernel=ir.SymbolRefAttr.get([ir.symbol_name(module), ir.symbol_name(function)]),
        )

    def _module(self) -> ir.Operation:
        if self._op is None:
            self._host.attributes["gpu.container_module"] = ir.UnitAttr.get()
            with build.at_start(self._host):
                self._op = build.op("gpu.module", regions=1, sym_name=self._fresh_name("kernels"))
            ir.Block.create_at_start(self._op.regions[0])
        return self._op

    def _fresh_name(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            name = f"{wanted}_{next(self._suffixes.setdefault(wanted, count(1)))}"
        self._taken.add(name)
        return name


def allocate(shape: Sequence[IndexLike], element: ir.Type) -> ir.Value:
    """A new device buffer, in host code."""
    sizes = [Index(size) for size in shape]
    unknown = ir.ShapedType.get_dynamic_size()
    type_ = ir.MemRefType.get([unknown if s.static is None else s.static for s in sizes], element)
    dynamic = [size.raw for size in sizes if size.static is None]
    return build.value("gpu.alloc", dynamic, type_, segments=(0, len(dynamic), 0))


def free(buffer: ir.Value) -> None:
    build.op("gpu.dealloc", [buffer])
