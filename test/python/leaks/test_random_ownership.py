"""Both passes against what random programs do when they run."""

import random

import pytest
from random_programs import Writer, faults_of

import lowerdeck
from lowerdeck import ir


def diagnostics_of(pipeline, module):
    with ir.collect_diagnostics() as collected:
        try:
            lowerdeck.Pipeline.parse(pipeline).run(module)
        except lowerdeck.CompileError as failure:
            collected += failure.diagnostics
    return collected


def program(seed, free_rate, is_structured):
    module = ir.parse(Writer(random.Random(seed), free_rate).module())
    if not is_structured:
        ir.run_native(module, "convert-scf-to-cf")
    return module


@pytest.mark.parametrize("is_structured", [True, False])
def test_the_reports_are_the_faults_that_happen(is_structured):
    seen = set()
    for seed in range(30):
        module = program(seed, 0.2, is_structured)
        found = diagnostics_of("check-leaks", module)
        errors = {item.message.partition(":")[0] for item in found if item.severity == "error"}
        happening = faults_of(module, "main") | faults_of(module, "helper")
        assert errors <= happening, seed
        assert errors == happening or any(item.severity == "warning" for item in found), seed
        seen |= errors
    assert seen == {"leak", "double free", "use after free"}


@pytest.mark.parametrize("is_structured", [True, False])
def test_inserted_deallocs_end_the_leaks_and_break_nothing(is_structured):
    mended = 0
    for seed in range(30):
        module = program(seed, 0.1 * (seed % 2), is_structured)
        before = faults_of(module, "main")
        declined = diagnostics_of("insert-deallocs", module)
        after = faults_of(module, "main")
        assert after <= before, seed
        assert declined or "leak" not in after, seed
        if not declined and before <= {"leak"} and not faults_of(module, "helper"):
            assert not diagnostics_of("check-leaks", module), seed
        mended += "leak" in before - after
    assert mended >= 12
