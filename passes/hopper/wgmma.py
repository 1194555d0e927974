"""The warpgroup matrix instruction, on tiles in the layout that a 128-byte swizzle gives.

A tile is a row of panels. Each panel holds 128 bytes of every row of the tile, so that one bulk
tensor copy fills it. A row runs along the summed dimension, unless the tile is `transposed`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.ir import build, llvm
from lowerdeck.passes.codegen.index import Index
from lowerdeck.passes.hopper.asynchronous import word

THREADS = 128
ROWS = 64
"""Of the result of one instruction."""
PANEL_BYTES = 128
ELEMENTS = {"f16": "f16", "bf16": "bf16", "tf32": "tf32", "f8E4M3FN": "e4m3", "f8E5M2": "e5m2"}
"""PTX's names for the types that it multiplies into f32."""

_DEPTH_BYTES = 32
_ADDRESS_UNIT = 16
_ADDRESS_LIMIT = 1 << 18
_SWIZZLE_128 = 1


def describe(address: Index, panel_rows: int) -> ir.Value:
    """The 64-bit descriptor of the tile at this byte address in workgroup memory."""
    next_panel = panel_rows * PANEL_BYTES // _ADDRESS_UNIT
    next_eight_rows = 8 * PANEL_BYTES // _ADDRESS_UNIT
    fields = _SWIZZLE_128 << 62 | next_eight_rows << 32 | next_panel << 16
    return build.arith("ori", word(address % _ADDRESS_LIMIT // _ADDRESS_UNIT, 64), fields)


@dataclass(frozen=True)
class Matrix:
    """An operand: `extent` rows or columns of the result, by `depth` summed elements."""

    descriptor: ir.Value
    element: ir.Type
    extent: int
    depth: int
    transposed: bool

    @property
    def depth_bytes(self) -> int:
        return self.depth * element_bytes(self.element)

    def obstacle(self) -> str | None:
        """Why the instruction cannot read this matrix."""
        if str(self.element) not in ELEMENTS:
            return f"wgmma multiplies {', '.join(ELEMENTS)}, not {self.element}"
        if self.transposed and element_bytes(self.element) != 2:
            return f"wgmma transposes only 16-bit elements, not {self.element}"
        if self.depth_bytes % _DEPTH_BYTES:
            return f"wgmma sums multiples of {_DEPTH_BYTES} bytes, not {self.depth_bytes}"
        return None

    def part(self, row: int, depth_byte: int) -> ir.Value:
        """The descriptor of the part that starts at `row`, a multiple of `ROWS`."""
        size = element_bytes(self.element)
        if self.transposed:
            offset = row * self.depth_bytes + depth_byte // size * PANEL_BYTES
        else:
            panel, within = divmod(depth_byte, PANEL_BYTES)
            offset = (panel * self.extent + row) * PANEL_BYTES + within
        return build.arith("addi", self.descriptor, offset // _ADDRESS_UNIT)


def element_bytes(element: ir.Type) -> int:
    return 4 if str(element) == "tf32" else ir.bit_width(element) // 8


def sums_type(columns: int) -> ir.Type:
    """One thread's share of a result of `ROWS` by `columns`."""
    return ir.Type.parse(f"!llvm.struct<({', '.join(['f32'] * (ROWS * columns // THREADS))})>")


def zeros(type_: ir.Type) -> ir.Value:
    return build.value("llvm.mlir.zero", [], type_)


def multiply(lhs: Matrix, rhs: Matrix, sums: Sequence[ir.Value]) -> list[ir.Value]:
    """Starts adding `lhs` times `rhs` to `sums`, which has an entry for every `ROWS` rows.

    The results may only be passed to `multiply` again, until `finish` has them.
    """
    depth = _DEPTH_BYTES // element_bytes(lhs.element)
    texts = {
        "shape": f"shape<m = {ROWS}, n = {rhs.extent}, k = {depth}>",
        "typeA": f"wgmma_type<{ELEMENTS[str(lhs.element)]}>",
        "typeB": f"wgmma_type<{ELEMENTS[str(rhs.element)]}>",
        "typeD": "wgmma_type<f32>",
        "layoutA": f"mma_layout<{'col' if lhs.transposed else 'row'}>",
        "layoutB": f"mma_layout<{'row' if rhs.transposed else 'col'}>",
        "scaleA": "wgmma_scale_in<one>",
        "scaleB": "wgmma_scale_in<one>",
        "scaleD": "wgmma_scale_out<one>",
    }
    attributes = {name: ir.Attribute.parse(f"#nvvm.{text}") for name, text in texts.items()}
    build.op("nvvm.wgmma.fence.aligned")
    results = []
    for number, total in enumerate(sums):
        for byte in range(0, lhs.depth_bytes, _DEPTH_BYTES):
            operands = [total, lhs.part(number * ROWS, byte), rhs.part(0, byte)]
            total = build.value("nvvm.wgmma.mma_async", operands, total.type, **attributes)
        results.append(total)
    build.op("nvvm.wgmma.commit.group.sync.aligned")
    return results


def wait(pending: int) -> None:
    """Waits for every `multiply` but the latest `pending` ones."""
    build.op("nvvm.wgmma.wait.group.sync.aligned", group=pending)


def finish(sums: ir.Value, columns: int) -> list[ir.Value]:
    """Waits for `sums`, and returns its registers."""
    f32 = ir.F32Type.get()
    count = ROWS * columns // THREADS
    wait(0)
    # Nothing ties the registers to the wait, so LLVM could use them before it. An empty
    # statement that claims to rewrite them keeps every use behind it.
    settled = build.value(
        "llvm.inline_asm",
        [llvm.field(sums, [number], f32) for number in range(count)],
        sums.type,
        asm_string="",
        constraints=",".join(["=f"] * count + [str(number) for number in range(count)]),
        has_side_effects=ir.UnitAttr.get(),
    )
    return [llvm.field(settled, [number], f32) for number in range(count)]


def first_result(lane: Index) -> tuple[Index, Index]:
    """The row and column of a lane's first register, within the 16 rows that its warp holds.

    `mma.sync` lays its results out in the same way.
    """
    return lane // 4, lane % 4 * 2


def result_offset(register: int) -> tuple[int, int]:
    """The rows and columns from a lane's first register to another."""
    return register // 2 % 2 * 8, register // 4 * 8 + register % 2
