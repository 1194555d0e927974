"""`check` accepts each way to synchronise, and objects when a part of it is taken away."""

import numpy as np
import pytest
from simulator.simulated import CHIPS, WORKGROUP, check_launch, findings_of, kernel_source

TILE = f"memref<128xi32, {WORKGROUP}>"
SIGNATURE = "(%data: memref<?xi32>, %flags: memref<?xi32>)"
PRELUDE = f"""%zero = arith.constant 0 : i32 %one = arith.constant 1 : i32
    %tile = memref.alloc() {{alignment = 16}} : {TILE}
    %mine = arith.index_cast %i : index to i32
    %base = memref.extract_aligned_pointer_as_index %flags : memref<?xi32> -> index
    %bits = arith.index_cast %base : index to i64
    %flag = llvm.inttoptr %bits : i64 to !llvm.ptr"""
SEEDS = (None, 1, 2)


def run(body, chip="sm_90", *, size=128, seeds=SEEDS, **shape):
    """The kinds of findings, and the data after the last run."""
    data, flags = np.arange(size, dtype="i4"), np.zeros(1, "i4")
    source, kinds = kernel_source(SIGNATURE, f"{PRELUDE}\n{body}"), set()
    for seed in seeds:
        data[:], flags[:] = np.arange(size), 0
        kinds |= check_launch(source, chip, data, flags, seeds=[seed], **shape)
    return kinds, data


def spin_until(value, read="llvm.load %flag atomic acquire {alignment = 4} : !llvm.ptr -> i32"):
    return f"""scf.while : () -> () {{
      %seen = {read}
      %waits = arith.cmpi ne, %seen, {value} : i32
      scf.condition(%waits)
    }} do {{ scf.yield }}"""


def message(publish, receive):
    """The last block tells the first, so a block must wait for a later one."""
    return f"""%receives = arith.cmpi eq, %b, %c0 : index
    scf.if %receives {{
      {receive}
      %got = memref.load %data[%c1] : memref<?xi32>
      memref.store %got, %data[%c0] : memref<?xi32>
    }} else {{
      %news = arith.constant 42 : i32
      memref.store %news, %data[%c1] : memref<?xi32>
      {publish}
    }}"""


RELAXED_STORE = "llvm.store %one, %flag atomic monotonic {alignment = 4} : i32, !llvm.ptr"
RELAXED_SPIN = spin_until("%one").replace("acquire", "monotonic")
RELEASE = RELAXED_STORE.replace("monotonic", "release")


@pytest.mark.parametrize("chip", ["sm_90", "gfx942"])
@pytest.mark.parametrize(
    ("publish", "receive", "races"),
    [
        (RELEASE, spin_until("%one"), False),
        (RELEASE, RELAXED_SPIN, True),
        (RELAXED_STORE, spin_until("%one"), True),
        (f"llvm.fence release {RELAXED_STORE}", f"{RELAXED_SPIN} llvm.fence acquire", False),
        (f"{RELAXED_STORE} llvm.fence release", f"{RELAXED_SPIN} llvm.fence acquire", True),
        (f'llvm.fence syncscope("BLOCK") release {RELAXED_STORE}', spin_until("%one"), True),
        (RELEASE.replace("atomic", 'atomic syncscope("BLOCK")'), spin_until("%one"), True),
    ],
    ids=[
        "atomics",
        "no acquire",
        "no release",
        "fences",
        "late fence",
        "narrow fence",
        "narrow store",
    ],
)
def test_message_passing(chip, publish, receive, races):
    body = message(publish, receive).replace("BLOCK", "block" if chip == "sm_90" else "workgroup")
    kinds, data = run(body, chip, blocks=2, threads=1)
    assert (kinds, data[0]) == ({"race"} if races else set(), 42)


IN_TURN = f"""{spin_until("%mine")}
    %count = memref.load %data[%c0] : memref<?xi32>
    %more = arith.addi %count, %mine : i32
    memref.store %more, %data[%c0] : memref<?xi32>
    %next = arith.addi %mine, %one : i32
    {RELEASE.replace("%one", "%next")}"""


def test_threads_of_one_nvidia_warp_can_wait_for_each_other():
    kinds, data = run(IN_TURN, blocks=2, threads=40)
    assert (kinds, data[0]) == (set(), sum(range(80)))


def test_lanes_of_one_amd_wave_cannot():
    assert run(IN_TURN, "gfx942", threads=2)[0] == {"deadlock"}


@pytest.mark.parametrize("chip", CHIPS)
def test_races_between_blocks_that_are_never_resident_together(chip):
    body = """%j = affine.apply affine_map<(i) -> (i mod 65536)>(%i)
    memref.store %mine, %data[%j] : memref<?xi32>"""
    assert run(body, chip, size=65536, blocks=256, threads=256, seeds=[None])[0] == set()
    assert run(body, chip, size=65536, blocks=257, threads=256, seeds=[None])[0] == {"race"}


@pytest.mark.parametrize("writer", [0, 1, 100, 255])
def test_a_write_races_with_any_other_reader(writer):
    body = f"""%seen = memref.load %data[%c0] : memref<?xi32>
    gpu.barrier
    %writer = arith.constant {writer} : index
    %writes = arith.cmpi eq, %i, %writer : index
    %more = arith.addi %seen, %one : i32
    scf.if %writes {{ memref.store %more, %data[%c0] : memref<?xi32> }}"""
    assert run(body, blocks=1, threads=256)[0] == set()
    assert run(body, blocks=2, threads=128, seeds=[None])[0] == {"race"}


def test_stores_of_one_value_do_not_race():
    assert run("memref.store %one, %data[%c0] : memref<?xi32>", blocks=2)[0] == set()


def exchange(distance, barrier):
    return f"""memref.store %mine, %tile[%t] : {TILE}
    {barrier}
    %distance = arith.constant {distance} : index
    %partner = arith.xori %t, %distance : index
    %theirs = memref.load %tile[%partner] : {TILE}
    memref.store %theirs, %data[%t] : memref<?xi32>"""


WARP_BARRIER = "%all = arith.constant -1 : i32 nvvm.bar.warp.sync %all : i32"
PAIR_BARRIER = """%n = arith.constant 64 : i32 %pair = arith.divui %mine, %n : i32
    %id = arith.addi %pair, %one : i32 nvvm.barrier id = %id number_of_threads = %n"""


@pytest.mark.parametrize(
    ("barrier", "size"), [(WARP_BARRIER, 32), (PAIR_BARRIER, 64)], ids=["warp", "named"]
)
def test_a_partial_barrier_orders_only_its_own_threads(barrier, size):
    kinds, data = run(exchange(size // 2, barrier), threads=128)
    assert (kinds, data.tolist()) == (set(), [t ^ size // 2 for t in range(128)])
    assert "race" in run(exchange(size, barrier), threads=128)[0]


@pytest.mark.parametrize("omitted", [None, "nvgpu.device_async_wait %group", "gpu.barrier"])
def test_an_asynchronous_copy_needs_its_wait_and_a_barrier(omitted):
    body = f"""%copy = nvgpu.device_async_copy %data[%t], %tile[%t], 1 : memref<?xi32> to {TILE}
    %group = nvgpu.device_async_create_group %copy
    nvgpu.device_async_wait %group
    gpu.barrier
    %partner = arith.xori %t, %c1 : index
    %theirs = memref.load %tile[%partner] : {TILE}
    memref.store %theirs, %data[%t] : memref<?xi32>"""
    kinds, data = run(body.replace(omitted, "") if omitted else body, threads=128)
    if omitted:
        assert "race" in kinds
    else:
        assert (kinds, data.tolist()) == (set(), [t ^ 1 for t in range(128)])


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("", "", None),
        ("nvgpu.mbarrier.try_wait.parity", "//", "race"),
        ("waitGroup = 0", "waitGroup = 2", "race"),
        ("gpu.barrier", "", "race"),
        ("arith.constant 32768", "arith.constant 32784", "deadlock"),
    ],
)
def test_faults_in_a_hopper_pipeline(repository, old, new, kind):
    source = (repository / "examples" / "hopper_matmul.mlir").read_text()
    assert old in source
    a, b, c = np.ones((128, 256), "f2"), np.ones((256, 128), "f2"), np.zeros((128, 128), "f4")
    findings = findings_of(
        source.replace(old, new),
        "sm_90a",
        lambda program, d: program.run("main", a, b, c, device=d),
    )
    assert kind in {finding.kind for finding in findings} if kind else findings == []


def test_a_buffer_does_not_inherit_what_an_earlier_one_held():
    body = f"""{exchange(1, "gpu.barrier")}
    memref.dealloc %tile : {TILE}
    %later = memref.alloc() : {TILE}
    %stale = memref.load %later[%t] : {TILE}
    memref.store %stale, %data[%t] : memref<?xi32>"""
    assert run(body, threads=128)[0] == {"uninitialized-read"}


CLUSTER_BARRIER = "nvvm.cluster.arrive nvvm.cluster.wait"


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        (CLUSTER_BARRIER, CLUSTER_BARRIER, None),
        ("gpu.barrier", CLUSTER_BARRIER, "race"),
        (CLUSTER_BARRIER, "", "use-after-free"),
    ],
)
def test_blocks_of_a_cluster_read_each_other(before, after, kind):
    body = f"""memref.store %mine, %tile[%t] : {TILE}
    {before}
    %start = memref.extract_aligned_pointer_as_index %tile : {TILE} -> index
    %address = affine.apply affine_map<(start, t) -> (start + 4 * t)>(%start, %t)
    %number = arith.index_cast %address : index to i32
    %local = llvm.inttoptr %number : i32 to !llvm.ptr<3>
    %rank = nvvm.read.ptx.sreg.cluster.ctarank : i32
    %partner = arith.xori %rank, %one : i32
    %remote = nvvm.mapa %local, %partner : !llvm.ptr<3> -> !llvm.ptr<7>
    %theirs = llvm.load %remote : !llvm.ptr<7> -> i32
    memref.store %theirs, %data[%i] : memref<?xi32>
    {after}"""
    kinds, data = run(body, blocks=4, threads=32, cluster=(2, 1, 1))
    if kind:
        assert kind in kinds
    else:
        assert (kinds, data.tolist()) == (set(), [i ^ 32 for i in range(128)])
