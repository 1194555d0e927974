"""Faults are found in the source's terms, whatever the compiler would make of them."""

import numpy as np
import pytest
from simulator.simulated import CHIPS, WORKGROUP, findings_of, kernel_source

import lowerdeck
from lowerdeck.simulator.findings import Fault

TILE, ARRAY = f"memref<128xi32, {WORKGROUP}>", "memref<?xi32>"
MATRIX, VIEW = f"memref<2x127xi32, {WORKGROUP}>", "memref<100xi32, strided<[1]>>"
ALLOCATE = f"%tile = memref.alloc() : {TILE}"
FLAG = f"memref.atomic_rmw addi %zero, %flag[%c0] : (i32, {ARRAY}) -> i32"


def source_of(body):
    return kernel_source(
        f"(%data: {ARRAY}, %flag: {ARRAY})",
        f"""%zero = arith.constant 0 : i32 %one = arith.constant 1 : i32
        %v = arith.index_cast %t : index to i32
        %next = arith.addi %t, %c1 : index %partner = arith.xori %t, %c1 : index
        %leads = arith.cmpi eq, %t, %c0 : index
        {body}""",
    )


def launch(program, device, blocks=1, elements=128):
    arrays = np.zeros(elements, np.int32), np.zeros(1, np.int32)
    program.kernels["k"].launch(*arrays, grid=(blocks, 1, 1), block=(128, 1, 1), device=device)


def through_a_tile(name, tile=TILE):
    return f"""%{name} = memref.alloc() : {tile}
    memref.store %v, %{name}[%t] : {tile}
    %from_{name} = memref.load %{name}[%t] : {tile}"""


FAULTS = {
    "a buffer that nothing reads": (
        f"{ALLOCATE}\nmemref.store %v, %tile[%next] : {TILE}",
        "out-of-bounds: thread (127, 0, 0) of block (0, 0, 0) writes 4 bytes at offset 512 of the "
        "workgroup buffer of line 9 (512 bytes)",
    ),
    "a load that nothing uses": (
        f"{ALLOCATE}\n%x = memref.load %tile[%t] : {TILE}",
        "uninitialized-read",
    ),
    "a race that reuse would put a barrier into": (
        f"""{through_a_tile("first")}
        memref.store %from_first, %data[%t] : {ARRAY}
        {through_a_tile("second")}
        memref.store %zero, %data[%partner] : {ARRAY}
        %old = memref.atomic_rmw addi %from_second, %flag[%c0] : (i32, {ARRAY}) -> i32""",
        "race",
    ),
    "an index into the next row": (
        f"%tile = memref.alloc() : {MATRIX}\nmemref.store %v, %tile[%c0, %t] : {MATRIX}",
        "thread (127, 0, 0) of block (0, 0, 0) uses the index 127 in dimension 1",
    ),
    "an index past a view": (
        f"""%view = memref.subview %data[0][100][1] : {ARRAY} to {VIEW}
        memref.store %v, %view[%t] : {VIEW}""",
        "uses the index 100 in dimension 0, whose size is 100",
    ),
    "equal branches with a barrier each": (
        "scf.if %leads { gpu.barrier } else { gpu.barrier }",
        "divergent-barrier",
    ),
    "a spin that counts its attempts": (
        f"""%attempts = scf.while (%count = %zero) : (i32) -> i32 {{
          %seen = {FLAG}
          %unset = arith.cmpi eq, %seen, %zero : i32
          %more = arith.addi %count, %one : i32
          scf.condition(%unset) %more : i32
        }} do {{ ^bb0(%more: i32): scf.yield %more : i32 }}
        memref.store %attempts, %data[%t] : {ARRAY}""",
        "waits here forever",
    ),
    "an endless loop that writes": (
        f"""%always = arith.constant true
        scf.while : () -> () {{ scf.condition(%always) }} do {{
          %old = memref.atomic_rmw addi %one, %data[%t] : (i32, {ARRAY}) -> i32
          scf.yield
        }}""",
        "is in a loop that never ends",
    ),
}

_HALF_A_CHIP = f"memref<40000xi32, {WORKGROUP}>"
SOUND = {
    "a new buffer in each iteration": f"""%c4 = arith.constant 4 : index
        scf.for %round = %c0 to %c4 step %c1 {{
          {ALLOCATE}
          %number = arith.index_cast %round : index to i32
          memref.store %number, %tile[%t] : {TILE}
          gpu.barrier
          %x = memref.load %tile[%partner] : {TILE}
          memref.store %x, %data[%t] : {ARRAY}
        }}""",
    "buffers that fit only if they share bytes": f"""{through_a_tile("first", _HALF_A_CHIP)}
        {through_a_tile("second", _HALF_A_CHIP)}
        %sum = arith.addi %from_first, %from_second : i32
        memref.store %sum, %data[%t] : {ARRAY}""",
    "a loop that memory ends": f"""%limit = arith.constant 3000 : i32
        scf.while : () -> () {{
          %old = memref.load %data[%t] : {ARRAY}
          %new = arith.addi %old, %one : i32
          memref.store %new, %data[%t] : {ARRAY}
          %goes_on = arith.cmpi slt, %new, %limit : i32
          scf.condition(%goes_on)
        }} do {{ scf.yield }}""",
    "a wait on the clock": """%start = nvvm.read.ptx.sreg.clock64 : i64
        %delay = arith.constant 30000 : i64
        %end = arith.addi %start, %delay : i64
        scf.while : () -> () {
          %now = nvvm.read.ptx.sreg.clock64 : i64
          %early = arith.cmpi slt, %now, %end : i64
          scf.condition(%early)
        } do { scf.yield }""",
}


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("fault", FAULTS)
def test_the_fault_is_found(fault, chip):
    body, message = FAULTS[fault]
    [finding] = findings_of(source_of(body), chip, launch)
    assert message in str(finding)


@pytest.mark.parametrize("kernel", SOUND)
def test_a_sound_kernel_is_clean(kernel):
    assert findings_of(source_of(SOUND[kernel]), "sm_90", launch, opt_level=2) == []


def test_each_call_of_a_helper_is_held_to_its_own_buffer():
    signature = f"({TILE}, index, i32) -> ()"
    helper = f"""func.func @put(%tile: {TILE}, %at: index, %v: i32) {{
      memref.store %v, %tile[%at] : {TILE} return }}"""
    body = f"""%first = memref.alloc() : {TILE} %second = memref.alloc() : {TILE}
    %before = arith.subi %t, %c1 : index
    func.call @put(%first, %t, %zero) : {signature}
    func.call @put(%second, %before, %zero) : {signature}"""
    source = source_of(body).replace("gpu.func", f"{helper} gpu.func")
    [finding] = findings_of(source, "sm_90", launch)
    assert finding.kind == "out-of-bounds"


def test_threads_are_numbered_as_they_were_launched():
    source = source_of(f"memref.store %v, %data[%i] : {ARRAY}")

    def overrun(program, device):
        launch(program, device, blocks=64, elements=63 * 128 + 100)

    [finding] = findings_of(source, "sm_90", overrun, opt_level=2)
    assert (finding.event.block, finding.event.thread) == ((63, 0, 0), (100, 0, 0))
    with pytest.raises(Fault, match="this entry merges threads"):
        overrun(lowerdeck.compile(source, "sm_90").specialised_at_any_size(), "sim")


@pytest.mark.parametrize(("awaited", "kinds"), [(512, set()), (1, {"race"})])
def test_every_thread_arrives_at_one_counter(awaited, kinds):
    """A shuffled schedule lets a thread that waits for too few go on too early."""
    body = f"""%awaited = arith.constant {awaited} : i32 %far = arith.constant 511 : index
    memref.store %v, %data[%i] : {ARRAY}
    %ticket = memref.atomic_rmw addi %one, %flag[%c0] : (i32, {ARRAY}) -> i32
    scf.while : () -> () {{
      %seen = {FLAG}
      %early = arith.cmpi slt, %seen, %awaited : i32
      scf.condition(%early)
    }} do {{ scf.yield }}
    %other = arith.subi %far, %i : index
    %x = memref.load %data[%other] : {ARRAY}"""

    def run(program, device):
        launch(program, device, blocks=4, elements=512)

    findings = findings_of(source_of(body), "sm_90", run, seeds=[None, 1])
    assert {finding.kind for finding in findings} == kinds
