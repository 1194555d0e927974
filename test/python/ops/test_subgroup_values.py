import numpy as np
import pytest
from ops_harness import assert_same, on, random

CHIPS = ("sm_90", "gfx942", "gfx1100")


def reduce_groups(values, groups, function):
    return [function(values[groups == group]) for group in groups]


def on_each_thread(op):
    return f"%a = memref.load %x[%t] : !x\n{op}\nmemref.store %r, %out[%t] : !out"


@on(*CHIPS)
@pytest.mark.parametrize("width", [8, 32])
@pytest.mark.parametrize("mode", ["xor", "up", "down", "idx"])
def test_shuffles_stay_in_their_run_of_lanes(machine, mode, width):
    x, lane = random("i64", 128), np.arange(128) % width
    shuffle = f"""%_o = arith.constant 3 : i32; %_w = arith.constant {width} : i32;
        %_r, %_valid = gpu.shuffle {mode} %a, %_o, %_w : i64;"""
    ops = [f"{shuffle} arith.ori %_r, %_r : i64", f"{shuffle} arith.extui %_valid : i1 to i64"]
    source = {"xor": lane ^ 3, "up": lane - 3, "down": lane + 3, "idx": lane * 0 + 3}[mode]
    valid = (source >= 0) & (source < width)
    expected = x[np.arange(128) - lane + np.where(valid, source, lane)]
    assert_same(machine.map(ops, "i64", x), [expected, valid])


@on()
@pytest.mark.parametrize(
    ("element", "length"), [("i1", 2), ("i8", 4), ("f16", 3), ("bf16", 4), ("f64", 2)]
)
def test_shuffles_move_any_vector(machine, element, length):
    x, type_ = random(element, 32, length), f"vector<{length}x{element}>"
    body = f"""
        %v = vector.load %x[%t, %c0] : !x, {type_}
        %one = arith.constant 1 : i32
        %width = arith.constant 32 : i32
        %r, %valid = gpu.shuffle xor %v, %one, %width : {type_}
        vector.store %r, %out[%t, %c0] : !out, {type_}"""
    machine.run(body, block=32, x=x, out=(out := np.zeros_like(x)))
    assert_same(out, x[np.arange(32) ^ 1])


@on(*CHIPS)
def test_rotate_broadcast_and_queries(machine):
    x, thread = random("i64", 128), np.arange(128)
    first = thread - thread % machine.lanes
    expected = {
        "%_r, %_v = gpu.rotate %a, 3, 16 : i64; arith.ori %_r, %_r : i64": (
            x[thread - thread % 16 + (thread + 3) % 16]
        ),
        "gpu.subgroup_broadcast %a, first_active_lane : i64": x[first],
        "%_l = arith.constant 5 : i32; gpu.subgroup_broadcast %a, specific_lane %_l : i64": x[
            first + 5
        ],
        "%_i = gpu.subgroup_id : index; index.castu %_i : index to i64": thread // machine.lanes,
        "%_i = gpu.num_subgroups : index; index.castu %_i : index to i64": [128 // machine.lanes]
        * 128,
    }
    assert_same(machine.map(list(expected), "i64", x), list(expected.values()))


@on(*CHIPS)
@pytest.mark.parametrize(("block", "known"), [(128, True), (128, False), (77, True), (77, False)])
@pytest.mark.parametrize(("size", "stride"), [(None, 1), (8, 1), (4, 4)])
def test_subgroup_reductions_cover_the_lanes_that_exist(machine, block, known, size, stride):
    x, thread = random("i32", block), np.arange(block)
    cluster = f"cluster(size = {size}, stride = {stride})" if size else ""
    body = on_each_thread(f"%r = gpu.subgroup_reduce add %a uniform {cluster} : (i32) -> i32")
    machine.run(body, block=block, known=known, x=x, out=(out := np.zeros_like(x)))
    assert_same(out, reduce_groups(x, thread & ~(((size or machine.lanes) - 1) * stride), np.sum))


@on(*CHIPS)
def test_a_subgroup_reduction_in_a_branch_covers_the_lanes_that_take_it(machine):
    x, takes = random("f32", 128), random("i1", 128)
    reduce = on_each_thread("%r = gpu.subgroup_reduce add %a : (f32) -> f32")
    body = f"%p = memref.load %takes[%t] : !takes\nscf.if %p {{ {reduce} }}"
    machine.run(body, block=128, x=x, takes=takes, out=(out := np.zeros_like(x)))
    sums = reduce_groups(x * takes, np.arange(128) // machine.lanes, np.sum)
    np.testing.assert_array_equal(out, np.where(takes, sums, 0))


@on()
@pytest.mark.parametrize(
    ("kind", "element", "function"),
    [
        ("minsi", "i32", np.min), ("maxui", "i32", lambda v: v.view(np.uint32).max()),
        ("xor", "i8", np.bitwise_xor.reduce), ("mul", "i64", np.prod), ("add", "f16", np.sum),
        ("maximumf", "f32", np.max), ("minimumf", "f64", np.min), ("minnumf", "f32", np.nanmin),
    ],
)  # fmt: skip
def test_kinds_of_reduction(machine, kind, element, function):
    x = random(element, 128) | 1 if element[0] == "i" else random(element, 128)
    if kind.endswith("f"):
        x[70] = np.nan
    ops = [
        f"gpu.subgroup_reduce {kind} %a : ({element}) -> {element}",
        f"gpu.all_reduce {kind} %a {{}} : ({element}) -> {element}",
    ]
    expected = [reduce_groups(x, np.arange(128) // size, function) for size in (machine.lanes, 128)]
    np.testing.assert_array_equal(machine.map(ops, element, x), np.array(expected).astype(x.dtype))


@on(*CHIPS)
@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("block", [(1, 1, 1), (20, 1, 1), (7, 5, 3), (256, 1, 1), (1000, 1, 1)])
def test_block_reductions_repeat_without_a_race(machine, block, known):
    x = random("i32", 3, *reversed(block))
    body = """
        %i = gpu.thread_id x
        %j = gpu.thread_id y
        %k = gpu.thread_id z
        affine.for %round = 0 to 3 {
          %a = memref.load %x[%round, %k, %j, %i] : !x
          %r = gpu.all_reduce add %a uniform {} : (i32) -> i32
          memref.store %r, %out[%round, %k, %j, %i] : !out
        }"""
    machine.run(body, block=block, known=known, checked=True, x=x, out=(out := np.zeros_like(x)))
    assert_same(out, np.broadcast_to(x.sum(axis=(1, 2, 3), keepdims=True), x.shape))


@on(*CHIPS)
@pytest.mark.parametrize(("block", "known"), [(32, True), (100, False)])
def test_a_combiner_need_not_commute(machine, block, known):
    x = np.arange(block, dtype=np.int32) * (np.arange(block) % 7 == 5).astype(np.int32)
    first_nonzero = """
        %r = gpu.all_reduce %a uniform {
        ^bb0(%lhs: i32, %rhs: i32):
          %zero = arith.constant 0 : i32
          %found = arith.cmpi ne, %lhs, %zero : i32
          cf.cond_br %found, ^left, ^right
        ^left:
          gpu.yield %lhs : i32
        ^right:
          gpu.yield %rhs : i32
        } : (i32) -> i32"""
    out = np.zeros_like(x)
    machine.run(on_each_thread(first_nonzero), block=block, known=known, x=x, out=out)
    assert_same(out, [5] * block)
