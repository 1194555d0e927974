"""What the passes need to know of each chip. Shared code asks a `Target`, never a vendor."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from lowerdeck.errors import UsageError, unknown_name

KIB = 1024

Dialect = Literal["nvvm", "rocdl"]

Feature = Literal[
    "nan_minmax",  # minimum and maximum instructions that keep NaN
    "bf16",  # conversions to and from bf16
    "packed_bf16",  # arithmetic on pairs of bf16
    "fp8",  # f8E4M3FN and f8E5M2
    "fp8_fnuz",  # f8E4M3FNUZ and f8E5M2FNUZ
    "subgroup_mma",  # NVIDIA's wmma instructions
    "subgroup_reduce",  # redux.sync
    "ldmatrix",
    "mma_sync",  # mma.sync at m16n8k16
    "async_copy",  # cp.async
    "mbarrier",
    "tma",
    "clusters",
    "wgmma",
    "mfma",
    "wmma",  # AMD's, in gfx11's register layout unless wmma_gfx12 is there too
    "wmma_gfx12",
]


@dataclass(frozen=True)
class AddressSpaces:
    """LLVM's numbers for the address spaces that differ between vendors or are shared by them."""

    private: int
    generic: int = 0
    global_: int = 1
    workgroup: int = 3
    constant: int = 4


@dataclass(frozen=True)
class Target:
    chip: str
    dialect: Dialect
    address_spaces: AddressSpaces
    subgroup_size: int
    max_shared_bytes: int
    """Workgroup memory that one block may use."""
    shared_bytes_per_unit: int
    """Workgroup memory of one multiprocessor or compute unit."""
    max_threads_per_unit: int
    max_blocks_per_unit: int
    registers_per_unit: int
    """32-bit registers of one unit, counted per lane."""
    max_registers: int
    """32-bit registers that one thread may use."""
    units: int
    """Multiprocessors or compute units of a typical card. It guides schedules only."""
    max_block: tuple[int, int, int]
    max_grid: tuple[int, int, int]
    features: frozenset[Feature]
    shared_granule: int
    """Workgroup memory is given to a block in multiples of this."""
    max_private_bytes: int
    reserved_shared_bytes: int = 0
    """Workgroup memory that the driver takes in each block."""
    register_granule: int = 8
    """Registers are given to a thread in multiples of this."""
    llvm_features: str = ""
    max_threads_per_block: int = 1024
    max_access_bytes: int = 16
    shared_banks: int = 32
    """Banks of workgroup memory, each four bytes wide."""

    def has(self, feature: Feature) -> bool:
        return feature in self.features

    @property
    def pipeline(self) -> str:
        return f"lower-to-{self.dialect}"


_VOLTA: frozenset[Feature] = frozenset({"subgroup_mma"})
_TURING: frozenset[Feature] = _VOLTA | {"ldmatrix"}
_AMPERE: frozenset[Feature] = _TURING | {
    "nan_minmax",
    "bf16",
    "mma_sync",
    "async_copy",
    "mbarrier",
    "subgroup_reduce",
}
_ADA: frozenset[Feature] = _AMPERE | {"fp8"}
_HOPPER: frozenset[Feature] = _ADA | {"packed_bf16", "tma", "clusters"}


def _nvidia(
    chip: str,
    features: frozenset[Feature],
    *,
    ptx: int,
    shared_kib: int,
    threads: int,
    blocks: int,
    units: int,
) -> Target:
    # From Ampere on, the driver keeps 1 KiB of each block's workgroup memory.
    reserved = KIB if "async_copy" in features else 0
    return Target(
        chip=chip,
        dialect="nvvm",
        address_spaces=AddressSpaces(private=0),
        subgroup_size=32,
        max_shared_bytes=shared_kib * KIB - reserved,
        shared_bytes_per_unit=shared_kib * KIB,
        max_threads_per_unit=threads,
        max_blocks_per_unit=blocks,
        registers_per_unit=65536,
        max_registers=255,
        units=units,
        max_block=(1024, 1024, 64),
        max_grid=(2**31 - 1, 65535, 65535),
        features=features,
        shared_granule=128 if reserved else 256,
        max_private_bytes=512 * KIB,
        reserved_shared_bytes=reserved,
        llvm_features=f"+ptx{ptx}",
    )


def _cdna(chip: str, features: set[Feature], *, shared_kib: int, units: int, banks: int) -> Target:
    return Target(
        chip=chip,
        dialect="rocdl",
        address_spaces=AddressSpaces(private=5),
        subgroup_size=64,
        max_shared_bytes=shared_kib * KIB,
        shared_bytes_per_unit=shared_kib * KIB,
        max_threads_per_unit=2048,
        max_blocks_per_unit=32,
        registers_per_unit=4 * 512 * 64,
        max_registers=512,
        units=units,
        max_block=(1024, 1024, 1024),
        max_grid=(2**31 - 1, 2**31 - 1, 2**31 - 1),
        features=frozenset(features),
        shared_granule=1280 if shared_kib > 64 else 512,
        max_private_bytes=128 * KIB - 16,
        shared_banks=banks,
        # LLVM's search for `v_dot4` crashes on some sums of bytes. Only this turns it off.
        llvm_features="-dot7-insts",
    )


def _rdna(chip: str, features: set[Feature], *, units: int) -> Target:
    """The unit is a workgroup processor: two compute units that share their memory."""
    return replace(
        _cdna(chip, features, shared_kib=64, units=units, banks=32),
        subgroup_size=32,
        shared_bytes_per_unit=128 * KIB,
        registers_per_unit=4 * 1536 * 32,
        max_registers=256,
        register_granule=24,
    )


def _with_variants(base: Target) -> list[Target]:
    """A chip with its architecture-specific (`a`) and family-specific (`f`) forms."""
    return [replace(base, chip=base.chip + suffix) for suffix in ("", "a", "f")]


_SM_90 = _nvidia("sm_90", _HOPPER, ptx=80, shared_kib=228, threads=2048, blocks=32, units=132)
_SM_100 = _nvidia("sm_100", _HOPPER, ptx=88, shared_kib=228, threads=2048, blocks=32, units=148)
_SM_110 = _nvidia("sm_110", _HOPPER, ptx=90, shared_kib=228, threads=1536, blocks=24, units=20)
_SM_120 = _nvidia("sm_120", _HOPPER, ptx=88, shared_kib=100, threads=1536, blocks=24, units=170)

TARGETS: dict[str, Target] = {
    target.chip: target
    for target in [
        _nvidia("sm_70", _VOLTA, ptx=78, shared_kib=96, threads=2048, blocks=32, units=80),
        _nvidia("sm_72", _VOLTA, ptx=78, shared_kib=96, threads=2048, blocks=32, units=8),
        _nvidia("sm_75", _TURING, ptx=78, shared_kib=64, threads=1024, blocks=16, units=40),
        _nvidia("sm_80", _AMPERE, ptx=78, shared_kib=164, threads=2048, blocks=32, units=108),
        _nvidia("sm_86", _AMPERE, ptx=78, shared_kib=100, threads=1536, blocks=16, units=84),
        _nvidia("sm_87", _AMPERE, ptx=78, shared_kib=164, threads=1536, blocks=16, units=16),
        _nvidia("sm_88", _AMPERE, ptx=90, shared_kib=100, threads=1536, blocks=16, units=12),
        _nvidia("sm_89", _ADA, ptx=81, shared_kib=100, threads=1536, blocks=24, units=128),
        _SM_90,
        replace(_SM_90, chip="sm_90a", features=_HOPPER | {"wgmma"}),
        *_with_variants(_SM_100),
        *_with_variants(replace(_SM_110, chip="sm_101", llvm_features="+ptx88")),
        *_with_variants(replace(_SM_100, chip="sm_103")),
        *_with_variants(_SM_110),
        *_with_variants(_SM_120),
        *_with_variants(replace(_SM_120, chip="sm_121", units=48)),
        _cdna("gfx90a", {"mfma"}, shared_kib=64, units=104, banks=32),
        _cdna("gfx942", {"mfma", "fp8_fnuz"}, shared_kib=64, units=304, banks=32),
        _cdna("gfx950", {"mfma", "fp8", "bf16", "nan_minmax"}, shared_kib=160, units=256, banks=64),
        _rdna("gfx1100", {"wmma"}, units=48),
        _rdna("gfx1201", {"wmma", "wmma_gfx12", "fp8", "nan_minmax"}, units=32),
    ]
}


def get_target(chip: str) -> Target:
    if str(chip) not in TARGETS:
        raise UsageError(unknown_name("chip", str(chip), TARGETS))
    return TARGETS[chip]
