"""The three pattern sets work together in one set, under either of MLIR's drivers."""

from pathlib import Path

import pytest

from lowerdeck import ir
from lowerdeck.passes.patterns.cast_address_spaces import populate_cast_address_spaces_patterns
from lowerdeck.passes.patterns.convert_to_dynamic_shared_memory import (
    populate_convert_to_dynamic_shared_memory_patterns,
)
from lowerdeck.passes.patterns.drop_shared_memory_deallocs import (
    populate_drop_shared_memory_deallocs_patterns,
)


def populate(patterns):
    populate_drop_shared_memory_deallocs_patterns(patterns)
    populate_cast_address_spaces_patterns(patterns)
    populate_convert_to_dynamic_shared_memory_patterns(patterns)


@pytest.mark.parametrize("greedily", [False, True])
def test_no_static_workgroup_memory_is_left_and_a_second_run_changes_nothing(greedily):
    module = ir.parse((Path(__file__).parent / "Inputs/storage.mlir").read_text())
    ir.apply_patterns(module, populate, greedily=greedily)
    ir.verify(module)

    declarations = ir.find(module, "memref.alloc", "memref.alloca", "memref.get_global")
    assert not any(ir.is_workgroup_memory(op.result.type) for op in declarations)
    sizes = {
        ir.symbol_name(k): ir.attribute(k, "lowerdeck.shared_bytes") for k in ir.kernels(module)
    }
    assert (sizes["static_beside_dynamic"], sizes["constant_table"]) == (256, None)

    converted = ir.to_text(module)
    ir.apply_patterns(module, populate, greedily=greedily)
    assert ir.to_text(module) == converted
