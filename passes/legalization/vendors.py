"""The instructions and libraries that each vendor offers for the same jobs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from lowerdeck import ir
from lowerdeck.ir import build, llvm
from lowerdeck.passes.legalization.elementwise import (
    assemble,
    convert,
    elements,
    from_bits,
    to_bits,
)
from lowerdeck.targets import Target


@dataclass(frozen=True)
class Vendor(ABC):
    """Lanes and words are `i32` values. `members` has a bit for each lane that takes part."""

    target: Target

    workgroup_scope: ClassVar[str]
    device_scope: ClassVar[str]
    linked_prefixes: ClassVar[tuple[str, ...]]
    """How the names of the functions that a kernel may call without defining them begin."""
    reports_assertions: ClassVar[bool] = False
    """Whether the conversion lowers `cf.assert` to the driver's own report."""

    @abstractmethod
    def math_function(self, name: str, bits: int, *, approximate: bool) -> str:
        """The symbol in the math library of the C function `name`."""

    @abstractmethod
    def inline_math(self, name: str, value: ir.Value, flags: ir.Attribute) -> ir.Value | None:
        """What the library's function does to an f32, if that is too little to link it for."""

    @abstractmethod
    def active_lanes(self) -> ir.Value:
        """The `members` that are executing together."""

    @abstractmethod
    def read_lane(self, word: ir.Value, lane: ir.Value, members: ir.Value) -> ir.Value:
        """`word` as `lane` has it."""

    @abstractmethod
    def read_partner(self, word: ir.Value, distance: int, members: ir.Value) -> ir.Value:
        """`word` as the lane whose number differs in the bits of `distance` has it."""

    @abstractmethod
    def decode_fp8(self, value: ir.Value) -> ir.Value:
        """A scalar or flat vector of an 8-bit float type that the chip has, as f32."""

    @abstractmethod
    def encode_fp8(self, value: ir.Value, element: ir.Type) -> ir.Value:
        """The inverse of `decode_fp8`, to nearest even. What overflow gives is unspecified."""

    def reduce(self, kind: str, word: ir.Value) -> ir.Value | None:
        """The reduction over a whole subgroup, if one instruction does it."""
        return None

    @property
    def has_bf16_fma(self) -> bool:
        return False

    @property
    def members_type(self) -> ir.Type:
        return build.int_type(self.target.subgroup_size)


def lane_id() -> ir.Value:
    lane = build.value("gpu.lane_id", [], build.index_type())
    return build.cast("index_cast", lane, build.int_type(32))


def _in_pairs(code: Callable[[ir.Value, ir.Value], list[ir.Value]], value: ir.Value) -> ir.Value:
    scalars = elements(value)
    pairs = zip(scalars[::2], [*scalars[1::2], scalars[-1]], strict=False)
    results = [result for pair in pairs for result in code(*pair)]
    return assemble(results[: len(scalars)], value.type)


class _Nvidia(Vendor):
    workgroup_scope = "block"
    device_scope = "device"
    linked_prefixes = ("__nv_", "llvm.", "vprintf", "__assertfail")
    reports_assertions = True

    _APPROXIMATE = ("cos", "exp", "log", "log10", "log2", "pow", "sin", "tan")
    _REDUCTIONS: ClassVar[Mapping[str, str]] = {
        "add": "add", "and": "and", "or": "or", "xor": "xor",
        "minsi": "min", "maxsi": "max", "minui": "umin", "maxui": "umax",
    }  # fmt: skip

    @property
    def has_bf16_fma(self) -> bool:
        return self.target.has("bf16")

    def math_function(self, name: str, bits: int, *, approximate: bool) -> str:
        if bits == 64:
            return f"__nv_{name}"
        return (
            f"__nv_fast_{name}f" if approximate and name in self._APPROXIMATE else f"__nv_{name}f"
        )

    def inline_math(self, name: str, value: ir.Value, flags: ir.Attribute) -> ir.Value | None:
        if name != "rsqrt":
            return None
        return llvm.intrinsic("llvm.nvvm.rsqrt.approx.f", [value], value.type)

    def active_lanes(self) -> ir.Value:
        return llvm.intrinsic("llvm.nvvm.activemask", [], self.members_type)

    def read_lane(self, word: ir.Value, lane: ir.Value, members: ir.Value) -> ir.Value:
        return self._shuffle("idx", word, lane, members)

    def read_partner(self, word: ir.Value, distance: int, members: ir.Value) -> ir.Value:
        return self._shuffle("bfly", word, build.constant(distance, word.type), members)

    def reduce(self, kind: str, word: ir.Value) -> ir.Value | None:
        if kind not in self._REDUCTIONS or not self.target.has("subgroup_reduce"):
            return None
        attribute = ir.Attribute.parse(f"#nvvm<reduction_kind {self._REDUCTIONS[kind]}>")
        everyone = build.constant(-1, self.members_type)
        return build.value("nvvm.redux.sync", [word, everyone], word.type, kind=attribute)

    def decode_fp8(self, value: ir.Value) -> ir.Value:
        name = f"llvm.nvvm.{self._fp8_pair(value.type)}.to.f16x2.rn"
        halves = ir.VectorType.get([2], ir.F16Type.get())

        def decode(low: ir.Value, high: ir.Value) -> list[ir.Value]:
            pair = build.value(
                "llvm.bitcast", [build.from_elements([low, high])], build.int_type(16)
            )
            return elements(llvm.intrinsic(name, [pair], halves))

        return convert("extf", _in_pairs(decode, to_bits(value)), ir.F32Type.get())

    def encode_fp8(self, value: ir.Value, element: ir.Type) -> ir.Value:
        name = f"llvm.nvvm.ff.to.{self._fp8_pair(element)}.rn"
        two_bytes = ir.VectorType.get([2], build.int_type(8))

        def encode(low: ir.Value, high: ir.Value) -> list[ir.Value]:
            pair = llvm.intrinsic(name, [high, low], build.int_type(16))
            return elements(build.value("llvm.bitcast", [pair], two_bytes))

        return from_bits(_in_pairs(encode, value), element)

    @staticmethod
    def _fp8_pair(type_: ir.Type) -> str:
        return "e5m2x2" if isinstance(ir.element_type(type_), ir.Float8E5M2Type) else "e4m3x2"

    def _shuffle(self, kind: str, word: ir.Value, source: ir.Value, members: ir.Value) -> ir.Value:
        last_lane = build.constant(self.target.subgroup_size - 1, word.type)
        attribute = ir.Attribute.parse(f"#nvvm<shfl_kind {kind}>")
        operands = [members, word, source, last_lane]
        return build.value("nvvm.shfl.sync", operands, word.type, kind=attribute)


class _Amd(Vendor):
    workgroup_scope = "workgroup"
    device_scope = "agent"
    linked_prefixes = ("__ocml_", "__ockl_", "llvm.")

    _APPROXIMATE = ("cos", "sin")
    _EXPANDED_BY_LLVM = ("exp", "exp2", "log", "log10", "log2")
    _SWIZZLE_LANES = 32

    def math_function(self, name: str, bits: int, *, approximate: bool) -> str:
        is_native = approximate and bits == 32 and name in self._APPROXIMATE
        return f"__ocml_{'native_' * is_native}{name.replace('powi', 'pown')}_f{bits}"

    def inline_math(self, name: str, value: ir.Value, flags: ir.Attribute) -> ir.Value | None:
        if name in self._EXPANDED_BY_LLVM:
            return build.value(f"llvm.intr.{name}", [value], value.type, fastmathFlags=flags)
        if name != "rsqrt":
            return None
        # The instruction takes a subnormal number for zero.
        is_tiny = build.compare("olt", value, 2.0**-126)
        scaled = build.select(is_tiny, build.arith("mulf", value, 2.0**24), value)
        root = llvm.intrinsic("llvm.amdgcn.rsq", [scaled], value.type)
        return build.select(is_tiny, build.arith("mulf", root, 2.0**12), root)

    def active_lanes(self) -> ir.Value:
        true = build.constant(1, build.int_type(1))
        return build.value("rocdl.ballot", [true], self.members_type)

    def read_lane(self, word: ir.Value, lane: ir.Value, members: ir.Value) -> ir.Value:
        byte_offset = build.arith("shli", lane, 2)
        return build.value("rocdl.ds_bpermute", [byte_offset, word], word.type)

    def read_partner(self, word: ir.Value, distance: int, members: ir.Value) -> ir.Value:
        if distance >= self._SWIZZLE_LANES:
            return self.read_lane(word, build.arith("xori", lane_id(), distance), members)
        # Three fields of five bits, from the lowest: masks to and, or and xor the lane with.
        masks = build.constant(distance << 10 | self._SWIZZLE_LANES - 1, word.type)
        return build.value("rocdl.ds_swizzle", [word, masks], word.type)

    def decode_fp8(self, value: ir.Value) -> ir.Value:
        return convert("extf", value, ir.F32Type.get())

    def encode_fp8(self, value: ir.Value, element: ir.Type) -> ir.Value:
        return convert("truncf", value, element)


_VENDORS: Mapping[str, type[_Nvidia | _Amd]] = {"nvvm": _Nvidia, "rocdl": _Amd}


def vendor_of(target: Target) -> Vendor:
    return _VENDORS[target.dialect](target)
