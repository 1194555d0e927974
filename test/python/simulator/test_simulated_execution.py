"""Control flow, atomics, schedules, output, errors and observers."""

import numpy as np
import pytest
from simulator.simulated import CHIPS, kernel_source, launch

import lowerdeck
from lowerdeck import ir
from lowerdeck.simulator.decode import Module
from lowerdeck.simulator.device import Simulator
from lowerdeck.simulator.findings import Fault
from lowerdeck.simulator.observer import Observer

COLLATZ = kernel_source(
    "(%steps: memref<?xi32>, %sums: memref<?xi32>)",
    """%zero = arith.constant 0 : i32 %one = arith.constant 1 : i32 %three = arith.constant 3 : i32
    %id = arith.index_cast %i : index to i32
    %start = arith.addi %id, %one : i32
    %end:2 = scf.while (%n = %start, %count = %zero) : (i32, i32) -> (i32, i32) {
      %more = arith.cmpi ne, %n, %one : i32
      scf.condition(%more) %n, %count : i32, i32
    } do {
    ^bb0(%n: i32, %count: i32):
      %low = arith.andi %n, %one : i32
      %parity = arith.index_cast %low : i32 to index
      %next = scf.index_switch %parity -> i32
      case 0 { %half = arith.shrui %n, %one : i32  scf.yield %half : i32 }
      default {
        %triple = arith.muli %n, %three : i32
        %odd = arith.addi %triple, %one : i32
        scf.yield %odd : i32
      }
      %counted = arith.addi %count, %one : i32
      scf.yield %next, %counted : i32, i32
    }
    memref.store %end#1, %steps[%i] : memref<?xi32>
    %sum = gpu.subgroup_reduce add %end#1 uniform cluster(size = 32) : (i32) -> i32
    memref.store %sum, %sums[%i] : memref<?xi32>""",
)
TICKETS = kernel_source(
    "(%counters: memref<?xi32>, %keys: memref<?xindex>, %seen: memref<?xi32>)",
    """%key = memref.load %keys[%i] : memref<?xindex>
    %mine = memref.load %seen[%i] : memref<?xi32>
    %old = memref.atomic_rmw KIND %mine, %counters[%key] : (i32, memref<?xi32>) -> i32
    memref.store %old, %seen[%i] : memref<?xi32>""",
)


def collatz(n):
    return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize("chip", CHIPS)
def test_threads_reconverge_after_a_divergent_loop(chip, seed):
    steps, sums = np.zeros((2, 384), "i4")
    launch(COLLATZ, chip, steps, sums, blocks=3, threads=128, device=Simulator(seed=seed))
    assert steps.tolist() == [collatz(n + 1) for n in range(384)]
    np.testing.assert_array_equal(sums, steps.reshape(-1, 32).sum(1).repeat(32))


@pytest.mark.parametrize(
    ("kind", "combine"),
    [
        ("addi", int.__add__),
        ("maxs", max),
        ("minu", lambda a, b: min(a, b, key=lambda v: v % 2**32)),
        ("assign", lambda _, value: value),
    ],
)
def test_atomics_take_turns_in_the_order_of_threads(kind, combine):
    random = np.random.default_rng(0)
    keys = np.minimum(random.geometric(0.3, 512), 19).astype("i8")
    values, counters = random.integers(-99, 99, 512).astype("i4"), np.zeros(20, "i4")
    model, expected = [0] * 20, []
    for key, value in zip(keys, values.tolist(), strict=True):
        expected.append(model[key])
        model[key] = combine(model[key], value)
    launch(TICKETS.replace("KIND", kind), "sm_90", counters, keys, values, blocks=4, threads=128)
    assert (counters.tolist(), values.tolist()) == (model, expected)


@pytest.mark.parametrize(("chip", "total"), [("sm_90", 0), ("gfx942", 4 * 2.0**-149)])
def test_nvidia_flushes_subnormal_atomic_sums(chip, total):
    source = TICKETS.replace("KIND", "addf").replace("i32", "f32")
    sums = np.zeros(1, "f4")
    launch(source, chip, sums, np.zeros(4, "i8"), np.full(4, 2.0**-149, "f4"), threads=4)
    assert sums[0] == total


def test_a_seed_shuffles_the_schedule_repeatably():
    def tickets(seed):
        seen = np.ones(256, "i4")
        arrays = (np.zeros(1, "i4"), np.zeros(256, "i8"), seen)
        source = TICKETS.replace("KIND", "addi")
        launch(source, "gfx942", *arrays, blocks=2, threads=128, device=Simulator(seed=seed))
        assert sorted(seen) == list(range(256))
        return seen.tolist()

    assert tickets(1) == tickets(1) != tickets(2)


@pytest.mark.parametrize("chip", CHIPS)
def test_compare_and_swap_loops_finish(chip):
    source = kernel_source(
        "(%total: memref<1xi32>)",
        """%mine = arith.index_cast %i : index to i32
        %old = memref.generic_atomic_rmw %total[%c0] : memref<1xi32> {
        ^bb0(%current: i32):
          %sum = arith.addi %current, %mine : i32
          memref.atomic_yield %sum : i32
        }""",
    )
    total = np.zeros(1, "i4")
    launch(source, chip, total, blocks=2, threads=100)
    assert total[0] == sum(range(200))


@pytest.mark.parametrize("chip", CHIPS)
def test_printf(chip, capsys):
    source = kernel_source(
        "()",
        """%id = arith.index_cast %i : index to i32
        %minus = arith.constant -7 : i32
        %n = arith.muli %id, %minus : i32
        %x = arith.sitofp %n : i32 to f32
        gpu.printf "%3d|%.1f|%lld|%x%%\\n", %n, %x, %b, %n : i32, f32, index, i32""",
    )
    launch(source, chip, blocks=2, threads=1)
    assert capsys.readouterr().out == "  0|0.0|0|0%\n -7|-7.0|1|fffffff9%\n"


@pytest.mark.parametrize("chip", CHIPS)
def test_a_failed_assertion_names_its_line_and_thread(chip, capsys):
    source = kernel_source("()", '%ok = arith.cmpi ne, %t, %c1 : index cf.assert %ok, "not one"')
    with pytest.raises(Fault) as caught:
        launch(source, chip)
    event = caught.value.finding.event
    assert (event.location.line, event.thread) == (5, (1, 0, 0))
    assert "not one" in event.action + capsys.readouterr().out


@pytest.mark.parametrize("index", [-1, 8, 2**33])
def test_an_access_out_of_bounds_stops_an_ordinary_run(index):
    source = kernel_source(
        "(%a: memref<?xindex>)",
        "%j = memref.load %a[%c0] : memref<?xindex> memref.store %j, %a[%j] : memref<?xindex>",
    )
    with pytest.raises(lowerdeck.DeviceError, match=f"out-of-bounds.* at offset {8 * index} of"):
        launch(source, "sm_90", np.full(8, index), threads=1)


def test_an_unknown_instruction_is_refused_by_name():
    with pytest.raises(lowerdeck.Error, match=r":5:\d+: error: .* does not know 'nvvm.pmevent'"):
        launch(kernel_source("()", "nvvm.pmevent id = 1"), "sm_90")


def test_observers_see_addresses_and_values():
    addresses, infinities = [], []

    class Watcher(Observer):
        def accessed(self, access):
            addresses.append((access.addresses - access.region.base).tolist())

        def computed(self, threads, operands, result):
            for row in np.flatnonzero(np.isinf(result)):
                infinities.append((threads.event(row, "").thread, operands[0][row]))

    source = kernel_source(
        "(%a: memref<3xf32>)",
        """%x = memref.load %a[%t] : memref<3xf32>
        %y = math.exp %x : f32
        memref.store %y, %a[%t] : memref<3xf32>""",
    )
    launch(source, "sm_90", np.float32([1, 2, 99]), threads=3, device=Simulator([Watcher()]))
    assert addresses == [[0, 4, 8]] * 2
    assert infinities == [((2, 0, 0), 99)]


def test_host_functions_recurse_and_call_handlers():
    module = ir.parse("""
      llvm.func @leaf(i32) -> i32
      llvm.func @sum(%n: i32) -> i32 {
        %one = llvm.mlir.constant(1 : i32) : i32
        %value = llvm.call @leaf(%n) : (i32) -> i32
        %last = llvm.icmp "eq" %n, %one : i32
        llvm.cond_br %last, ^done(%value : i32), ^more
      ^more:
        %less = llvm.sub %n, %one : i32
        %rest = llvm.call @sum(%less) : (i32) -> i32
        %total = llvm.add %rest, %value : i32
        llvm.br ^done(%total : i32)
      ^done(%result: i32):
        llvm.return %result : i32
      }""")
    assert Simulator().call(Module(module), "sum", [4], {"leaf": lambda n: n * n}) == 30
    with pytest.raises(Fault, match="nests more than"):
        Simulator().call(Module(module), "sum", [0], {"leaf": lambda n: n})


def test_a_constant_may_be_a_resource():
    module = ir.parse("""
      llvm.mlir.global constant @w(dense_resource<w> : tensor<2xf32>) : !llvm.array<2 x f32>
      llvm.func @get() -> !llvm.array<2 x f32> {
        %address = llvm.mlir.addressof @w : !llvm.ptr
        %value = llvm.load %address : !llvm.ptr -> !llvm.array<2 x f32>
        llvm.return %value : !llvm.array<2 x f32>
      }
      {-# dialect_resources: { builtin: { w: "0x040000000000803F00000040" } } #-}""")
    assert Simulator().call(Module(module), "get") == (1, 2)


def constant_of(attribute, type_):
    module = ir.parse(f"""llvm.func @get() -> {type_} {{
      %value = llvm.mlir.constant({attribute}) : {type_}
      llvm.return %value : {type_}
    }}""")
    return Simulator().call(Module(module), "get")


@pytest.mark.parametrize(
    ("attribute", "type_", "value"),
    [
        ("dense<[1.0, -0.5, 0x7F]> : vector<3xf8E4M3FN>", "vector<3xi8>", [0x38, 0xB0, 0x7F]),
        ("1.5 : f8E5M2", "i8", 0x3E),
        ("dense<-6.0> : vector<2xf4E2M1FN>", "vector<2xi4>", [15, 15]),
        ("dense<[true, false]> : vector<2xi1>", "vector<2xi1>", [1, 0]),
        ("-2 : i128", "i128", 2**128 - 2),
        ("0.1 : f64", "f64", 0.1),
        ("0xFF80 : bf16", "bf16", -np.inf),
    ],
)
def test_constants(attribute, type_, value):
    assert constant_of(attribute, type_) == value


@pytest.mark.parametrize("type_", ["f80", "i80"])
def test_an_unknown_type_is_refused_by_name(type_):
    with pytest.raises(lowerdeck.Error, match=r":2:\d+: error: .* the type f80"):
        constant_of("1.0 : f80", type_)


@pytest.mark.parametrize(
    ("elements", "expected"), [("(1.0, 2.0)", [2, 2]), ("[(1.0, 2.0), (3.0, -4.5)]", [2, -4.5])]
)
def test_a_global_of_complex_numbers(elements, expected):
    table = "memref<2xcomplex<f32>>"
    source = kernel_source(
        "(%out: memref<2xf32>)",
        f"""%table = memref.get_global @table : {table}
        %number = memref.load %table[%t] : {table}
        %part = complex.im %number : complex<f32>
        memref.store %part, %out[%t] : memref<2xf32>""",
    ).replace("gpu.func", f"memref.global constant @table : {table} = dense<{elements}> gpu.func")
    out = np.zeros(2, np.float32)
    launch(source, "sm_90", out, threads=2)
    assert out.tolist() == expected
