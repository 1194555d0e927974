import re
from pathlib import Path

import pytest

import lowerdeck
from lowerdeck import ir
from lowerdeck.backend.audit import audit_ptx
from lowerdeck.backend.hsaco import CodeObject
from lowerdeck.runtime import bundle
from lowerdeck.runtime.ptxas import assemble
from lowerdeck.targets import TARGETS

KERNELS = sorted((Path(__file__).parents[3] / "benchmarks/kernels").glob("*.mlir"))


def entries(program):
    return {entry.symbol for spec in program.specs for entry in spec.entries}


@pytest.mark.parametrize("chip", ["sm_80", "sm_90"])
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda path: path.stem)
def test_ptxas_accepts_each_workload(kernel, chip):
    program = lowerdeck.compile(kernel, chip)
    cubin, resources = assemble(program.assembly, program.target)
    assert cubin.startswith(b"\x7fELF")
    assert set(resources) == entries(program)
    assert ".extern .func" not in program.assembly


@pytest.mark.parametrize("chip", ["gfx942", "gfx1100"])
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda path: path.stem)
def test_each_hsaco_agrees_with_its_bundle(kernel, chip):
    program = bundle.from_bytes(bundle.to_bytes(lowerdeck.compile(kernel, chip)))
    code = CodeObject(program.binary)
    assert code.undefined_symbols() == []
    assert code.metadata()["amdhsa.target"].endswith(chip)
    described = {item[".name"]: item for item in code.metadata()["amdhsa.kernels"]}
    assert set(described) == entries(program)
    for spec in program.specs:
        general = described[spec.entries[-1].symbol]
        explicit = [item for item in general[".args"] if "hidden" not in item[".value_kind"]]
        assert len(explicit) == sum(3 + 2 * len(memref.shape) for memref in spec.parameters)
        assert general[".max_flat_workgroup_size"] == program.target.max_threads_per_block
    for item in described.values():
        assert item[".wavefront_size"] == program.target.subgroup_size
        assert item[".group_segment_fixed_size"] == 0


@pytest.mark.parametrize("chip", TARGETS)
def test_every_chip_compiles_device_math(chip, two_kernels):
    assembly = lowerdeck.compile(two_kernels, chip, opt_level=0).assembly
    assert re.search(rf'target (".*--)?{chip}\b', assembly)


def test_an_image_holds_one_entry(two_kernels):
    image = lowerdeck.compile(two_kernels).code.image("negate").decode()
    assert re.findall(r"\.entry (\w+)", image) == ["negate"]


@pytest.mark.parametrize(
    ("line", "symbol"),
    [
        (".extern .func  (.param .b64 func_retval0) malloc\n(", "malloc"),
        (".extern .func memrefCopy\n(", "memrefCopy"),
        (".extern .global .align 4 .b8 table[16];", "table"),
        ("\t.shared .align 4 .b8 tile[64];", "tile"),
    ],
)
def test_the_audit_names_what_is_undefined_or_unplanned(line, symbol):
    with pytest.raises(lowerdeck.CompileError, match=f"'{symbol}'"):
        audit_ptx(f".version 8.0\n{line}\n", {})


def test_the_audit_allows_the_pool_and_the_drivers_functions():
    audit_ptx(".extern .shared .align 16 .b8 pool[];\n.extern .func (.param .b32 r) vprintf\n", {})


def variations(text):
    module = ir.parse(text)
    unwrapped = "\n".join(str(op) for op in ir.ops_in(ir.body(module)))
    return {
        "byte-order mark": "\ufeff" + text,
        "CRLF": text.replace("\n", "\r\n"),
        "accents": "// Größe, déjà vu\n" + text,
        "no final newline": text.rstrip(),
        "no module wrapper": unwrapped,
        "generic form": ir.to_text(module, generic=True),
        "locations": ir.to_text(module, locations=True),
    }


@pytest.mark.parametrize("chip", ["sm_90", "gfx942"])
def test_ordinary_variations_of_a_file_give_the_same_code(axpy, tmp_path, chip):
    expected = lowerdeck.compile(axpy, chip, opt_level=1).assembly
    for kind, text in variations(axpy.read_text()).items():
        path = tmp_path / f"é {kind}.mlir"
        path.write_bytes(text.encode())
        assert lowerdeck.compile(path, chip, opt_level=1).assembly == expected, kind


def test_a_module_is_compiled_and_left_alone(axpy):
    with ir.Context():
        module = ir.Module.parse(axpy.read_text())
    before = str(module)
    assert lowerdeck.compile(module).assembly == lowerdeck.compile(axpy).assembly
    assert str(module) == before
