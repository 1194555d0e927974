import numpy as np
import pytest

from lowerdeck.runtime.program import Program
from lowerdeck.runtime.spec import Entry, KernelSpec, Parameter, Precondition
from lowerdeck.runtime.values import aligned_empty
from lowerdeck.targets import get_target

BASE = aligned_empty((64,), np.dtype("f4"))


def memref(name, written):
    return Parameter(name, "memref", "memref<?xf32>", "f32", (None,), (None,), None, written)


def program_with(special):
    parameters = memref("x", False), memref("y", True), Parameter("n", "scalar", "i32", "i32")
    spec = KernelSpec("kernels", "k", parameters, (special, Entry("general")))
    return Program(get_target("sm_90"), None, [spec])


def taken(program, x=BASE[:8], y=BASE[16:24], n=8, **shape):
    return program.kernels["k"].entry_for(x, y, n, **{"grid": 4, "block": 64} | shape).symbol


@pytest.mark.parametrize(
    ("precondition", "meets", "fails"),
    [
        (Precondition("base", "multiple_of", 16), {"x": BASE[4:8]}, {"x": BASE[1:5]}),
        (Precondition("address", "multiple_of", 8, 1), {"y": BASE[2:]}, {"y": BASE[3:]}),
        (Precondition("overlaps", "equals", 0, 1), {"y": BASE[8:16]}, {"y": BASE[7:15]}),
        (Precondition("overlaps", "equals", 0, 1), {"x": BASE[31:23:-1]}, {"x": BASE[30:22:-1]}),
        (Precondition("value", "below", 2**31, 2), {"n": 0}, {"n": -1}),
        (Precondition("size", "multiple_of", 4), {}, {"x": BASE[:7]}),
        (Precondition("stride", "equals", 1), {}, {"x": BASE[:8:2]}),
        (Precondition("largest", "below", 10), {}, {"x": BASE[:16:2]}),
        (Precondition("largest", "below", 10), {}, {"x": BASE[3::-1]}),
        (Precondition("grid", "multiple_of", 2, axis=1), {"grid": (3, 2)}, {"grid": (2, 3)}),
        (Precondition("block", "equals", 64), {}, {"block": 32}),
        (Precondition("extent", "at_most", 256), {}, {"grid": 5}),
        (Precondition("threads", "at_least", 256), {}, {"grid": 3}),
    ],
)
def test_an_entry_is_taken_only_if_its_preconditions_hold(precondition, meets, fails):
    program = program_with(Entry("special", preconditions=(precondition,)))
    assert [taken(program, **launch) for launch in (meets, fails, meets)] == [
        "special",
        "general",
        "special",
    ]


def test_an_entry_is_passed_over_where_its_workgroup_memory_does_not_fit():
    program = program_with(Entry("special", shared_bytes=1024))
    limit = program.target.max_shared_bytes
    assert taken(program, dynamic_shared_bytes=limit - 1024) == "special"
    assert taken(program, dynamic_shared_bytes=limit - 1023) == "general"


def test_a_clustered_launch_keeps_its_shape():
    program = program_with(Entry("special", grid_divisor=(4, 1, 1)))
    assert (taken(program), taken(program, cluster=2)) == ("special", "general")


def test_size_thresholds_can_be_lifted():
    needs = Precondition("threads", "at_least", 10**6), Precondition("block", "equals", 64)
    program = program_with(Entry("special", preconditions=needs)).specialised_at_any_size()
    assert (taken(program), taken(program, block=32)) == ("special", "general")
