"""Host functions give the same results as plans and on the simulator's engine."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from runtime.targets_under_test import Machine, on_both_devices

import lowerdeck
from lowerdeck.runtime.elements import get_element
from lowerdeck.runtime.host.arithmetic import RULES
from lowerdeck.runtime.values import aligned_empty
from lowerdeck.simulator.check.checker import check

SOURCE = Path(__file__).parent / "Inputs/host.mlir"
SIMULATOR = Machine("sim", "sm_90")

by_both_routes = pytest.mark.parametrize("route", ["plan", "engine"])


def taking(route, program):
    """A copy of `program`, with globals of its own."""
    assert all(function.body for function in program.functions.values())
    functions = [
        f if route == "plan" else replace(f, body=None) for f in program.functions.values()
    ]
    return lowerdeck.Program(program.target, program.code, program.specs, functions)


@pytest.fixture
def run(machine, route):
    program = taking(route, machine.compile(SOURCE))
    return lambda name, *arguments: program.run(name, *arguments, device=machine.device)


def line_of(comment):
    lines = SOURCE.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// {comment}"))


@on_both_devices
@by_both_routes
class TestResults:
    def test_launches_in_a_loop_fill_a_returned_buffer(self, run):
        for shape in [(3, 5), (3, 5), (2, 1), (0, 4)]:
            x = np.random.default_rng(0).integers(100, size=shape, dtype=np.int32)
            x.flags.writeable = False
            (result,) = run("add_row_numbers", x)
            np.testing.assert_array_equal(result, x + np.arange(len(x), dtype="i4")[:, None])

    def test_views(self, run):
        for start in (0, 100):
            x = np.arange(start, start + 24, dtype=np.int32).reshape(4, 6)
            same, *views = run("views", x)
            expected = x[1::2, 1::3], x.ravel(), x.reshape(2, 2, 6), x.T, x.ravel()[2:13:5]
            assert same is x
            assert [view.tolist() for view in views] == [view.tolist() for view in expected]

    def test_fills_and_copies(self, run):
        for value in (-1, 258, 258):
            x, wide = np.zeros(8, np.int32), np.zeros(3)
            run("fill_and_copy", x, wide, value)
            assert x.tolist() == [value, 2, value, 3, value, 5, value, 7]
            assert wide.tolist() == [0.1] * 3

    def test_globals_last_from_call_to_call(self, run):
        assert run("count")[0] == 11
        count, halves = run("count")
        assert (count, halves.tolist()) == (12, [0.5, -1.5, np.inf])

    def test_host_code_sees_what_kernels_wrote(self, run):
        for first, rounds in [(0, 4), (5, 2)]:
            x = np.int32([first, 0, 1])
            assert run("add_until", x[::2], 10) == (rounds,)
            assert x.tolist() == [first + 3 * rounds, 0, 1 + 3 * rounds]

    def test_a_repeated_call_sees_new_addresses(self, run):
        base = aligned_empty((2048,), np.dtype("i1"))
        assert [run("address_modulo", base[at:][:8])[0] for at in (0, 3, 259, 0)] == [0, 3, 3, 0]
        assert [run("distance", base, base[at:][:8])[0] for at in (256, 512)] == [256, 512]

    def test_an_unranked_argument_takes_any_rank(self, run):
        assert run("rank", np.zeros((2, 1, 3), np.float32)) == (3,)

    @pytest.mark.parametrize(
        ("frees", "launches", "message", "comment"),
        [(2, False, "invalid-free", "free"), (1, True, "use-after-free", "use")],
    )
    def test_freed_memory_is_not_touched(self, run, frees, launches, message, comment):
        with pytest.raises(lowerdeck.DeviceError, match=f":{line_of(comment)}:.*{message}"):
            run("misuse", frees, launches)


@by_both_routes
@pytest.mark.parametrize(
    ("frees", "launches", "found"),
    [
        (1, False, []),
        (0, True, [("leak", "allocation")]),
        (2, False, [("invalid-free", "free")]),
        (1, True, [("use-after-free", "use")]),
    ],
)
def test_check_reports_misuse_by_host_code(route, frees, launches, found):
    program = taking(route, SIMULATOR.compile(SOURCE))
    findings = check(lambda device: program.run("misuse", frees, launches, device=device))
    assert [(f.kind, f.event.location.line) for f in findings] == [
        (k, line_of(c)) for k, c in found
    ]


@by_both_routes
def test_a_returned_buffer_is_no_leak(route):
    program, x = taking(route, SIMULATOR.compile(SOURCE)), np.zeros((2, 2), np.int32)
    assert check(lambda device: program.run("add_row_numbers", x, device=device)) == []


@by_both_routes
def test_arguments_are_checked(route):
    program = taking(route, SIMULATOR.compile(SOURCE))
    with pytest.raises(lowerdeck.LaunchError, match=r"'x' of 'views' .* expected shape \(4, 6\)"):
        program.run("views", np.zeros((6, 4), np.int32), device="sim")
    with pytest.raises(lowerdeck.LaunchError, match=r"'x' of 'add' .*read-only"):
        program.run("add", np.frombuffer(bytes(8), np.int32), 1, device="sim")


def test_it_is_known_which_arguments_may_be_written():
    functions = SIMULATOR.compile(SOURCE).functions
    written = {name: [p.name for p in f.parameters if p.written] for name, f in functions.items()}
    assert written["add"] == written["add_until"] == ["x"]
    assert written["fill_and_copy"] == ["x", "wide"]
    assert written["add_row_numbers"] == written["views"] == []


def test_what_a_plan_cannot_say_takes_its_callers_and_their_globals_to_the_engine():
    program = SIMULATOR.compile("""
    memref.global @total : memref<f32> = dense<0.0>
    func.func @exp(%x: f32) -> f32 {
      %y = math.exp %x : f32
      return %y : f32
    }
    func.func @set(%x: f32) {
      %y = func.call @exp(%x) : (f32) -> f32
      %total = memref.get_global @total : memref<f32>
      memref.store %y, %total[] : memref<f32>
      return
    }
    func.func @get() -> f32 {
      %total = memref.get_global @total : memref<f32>
      %y = memref.load %total[] : memref<f32>
      return %y : f32
    }
    func.func @nothing() { return }""")
    assert [name for name, function in program.functions.items() if function.body] == ["nothing"]
    program.run("set", 1.0, device="sim")
    assert program.run("get", device="sim")[0] == pytest.approx(np.e)


def scalar_ops(integer, real):
    """Each scalar op that plans have, on %a and %b or on %x and %y, with its result's type."""
    casts = {
        "extsi": (integer, "i64"), "extui": (integer, "i64"), "trunci": (integer, "i1"),
        "index_cast": (integer, "index"), "index_castui": (integer, "index"),
        "sitofp": (integer, real), "uitofp": (integer, real),
        "extf": (real, "f64"), "truncf": (real, "f16" if real == "f32" else None),
    }  # fmt: skip
    for name in sorted(RULES):
        short = name.partition(".")[2]
        if short in casts:
            source, result = casts[short]
            if result:
                yield f"{name} {'%a' if source == integer else '%x'} : {source} to {result}", result
        elif short.startswith("fpto"):
            yield f"{name} %small : {real} to {integer}", integer
        elif short == "cmpi":
            for predicate in ("eq", "ne", "slt", "sge", "ult", "ugt"):
                yield f"{name} {predicate}, %a, %b : {integer}", "i1"
        elif short == "cmpf":
            for predicate in ("oeq", "one", "olt", "une", "uge", "ord", "uno"):
                yield f"{name} {predicate}, %x, %y : {real}", "i1"
        elif name.startswith("math.") or short == "negf":
            yield f"{name} %x : {real}", real
        elif short.endswith("f"):
            yield f"{name} %x, %y : {real}", real
        elif short.endswith("i"):
            yield f"{name} %a, {'%shift' if short.startswith('sh') else '%b'} : {integer}", integer
    affine = "affine_map<(d)[s] -> (d floordiv 3 + s mod 5, d ceildiv 4 - s * 2)>(%i)[%i]"
    yield from ((f"affine.{name} {affine}", "index") for name in ("min", "max"))


@cache
def scalar_programs(integer, real):
    ops, types = zip(*scalar_ops(integer, real), strict=True)
    names, types = [f"%r{index}" for index in range(len(ops))], ", ".join(types)
    program = SIMULATOR.compile(f"""
    func.func @main(%a: {integer}, %b: {integer}, %shift: {integer}, %x: {real}, %y: {real},
                    %small: {real}) -> ({types}) {{
      %i = arith.index_cast %a : {integer} to index
      {" ".join(f"{name} = {op}" for name, op in zip(names, ops, strict=True))}
      return {", ".join(names)} : {types}
    }}""")
    return ops, taking("plan", program), taking("engine", program)


@pytest.mark.parametrize(("integer", "real"), [("i8", "f16"), ("i32", "f32"), ("i16", "bf16")])
@settings(max_examples=30)
@given(data=st.data())
def test_scalar_steps_agree_with_the_engine(integer, real, data):
    half = 2 ** (get_element(integer).bits - 1)
    integers, reals = st.integers(1 - half, half - 1), st.floats(width=32 if real == "f32" else 16)
    strategies = integers, integers.filter(bool), st.integers(0, 7), reals, reals, st.floats(0, 100)
    arguments = data.draw(st.tuples(*strategies))
    ops, *programs = scalar_programs(integer, real)
    planned, simulated = (
        dict(zip(ops, map(repr, program.run("main", *arguments, device="sim")), strict=True))
        for program in programs
    )
    assert planned == simulated


@pytest.mark.gpu
def test_host_and_gpu_print_in_turn(repository, command):
    source, chip = repository / "test/tools/run-host-code.mlir", Machine("cuda").chip
    lines = command("lowerdeck", "run", source, "--target", chip).stdout.splitlines()
    assert (lines[0], sorted(lines[1:3]), lines[-1]) == ("before", ["row 0", "row 1"], "1, -7")


def test_vectors_and_complex_numbers_pass_through_the_engine():
    program = SIMULATOR.compile("""
    func.func @main(%v: vector<3xi8>, %z: complex<f32>) -> (vector<3xi8>, complex<f32>) {
      %w = arith.addi %v, %v : vector<3xi8>
      return %w, %z : vector<3xi8>, complex<f32>
    }""")
    assert program.run("main", [1, -2, 64], 1 - 2j, device="sim") == ((2, -4, -128), 1 - 2j)


@pytest.mark.parametrize(
    "type_", ["i128", "memref<4xf32, affine_map<(i) -> (i mod 3)>>", "memref<2xmemref<2xf32>>"]
)
def test_a_type_that_python_lacks_is_refused_only_when_it_is_needed(type_):
    program = SIMULATOR.compile(f"func.func @main(%x: {type_}) {{ return }}")
    assert program.functions["main"].parameters[0].name == "x"
    with pytest.raises(lowerdeck.Error):
        program.run("main", np.zeros(4, np.float32), device="sim")


def test_complex_arrays_stay_on_the_device():
    program = SIMULATOR.compile("""
    memref.global constant @roots : memref<2xcomplex<f32>> = dense<[(1.0, 0.5), (0.0, -1.0)]>
    func.func @main() -> memref<2xcomplex<f32>> {
      %roots = memref.get_global @roots : memref<2xcomplex<f32>>
      return %roots : memref<2xcomplex<f32>>
    }""")
    assert program.functions["main"].body
    assert program.run("main", device="sim")[0].tolist() == [1 + 0.5j, -1j]


@by_both_routes
def test_weights_in_resources(route):
    program = SIMULATOR.compile("""
    memref.global constant @weights : memref<2xbf16> = dense_resource<weights>
    memref.global constant @mask : memref<2xi1> = dense_resource<mask>
    func.func @main() -> (memref<2xbf16>, memref<2xi1>) {
      %weights = memref.get_global @weights : memref<2xbf16>
      %mask = memref.get_global @mask : memref<2xi1>
      return %weights, %mask : memref<2xbf16>, memref<2xi1>
    }
    {-# dialect_resources: { builtin: {
      weights: "0x02000000803F00C0", mask: "0x010000000001"
    } } #-}""")
    assert program.functions["main"].body
    weights, mask = taking(route, program).run("main", device="sim")
    assert (weights.tolist(), mask.tolist()) == ([1, -2], [False, True])
