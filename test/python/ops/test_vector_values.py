import numpy as np
import pytest
from ops_harness import assert_same, memref, on, random

X = np.random.default_rng(0).permutation(20).reshape(4, 5).astype(np.float32)
PADDED = np.pad(X, (0, 4), constant_values=-1)
TWO = np.array(2)  # In memory, so that no pass can fold it.
LOAD = """%wide = memref.load %two[] : !two
    %i = arith.index_cast %wide : i64 to index
    %pad = arith.constant -1.0 : f32
    %a = vector.load %x[%c0, %c0] : !x, vector<4x5xf32>
    %mask = vector.create_mask %i, %i : vector<4x5xi1>
"""
MASK = np.pad(np.ones((2, 2), bool), ((0, 2), (0, 3)))


def contraction(kind, lhs, rhs, result, loops):
    maps = (
        f"affine_map<({', '.join(loops)}) -> ({', '.join(axes)})>" for axes in (lhs, rhs, result)
    )
    kinds = ('"parallel"' if loop in result else '"reduction"' for loop in loops)
    return (
        f"{{indexing_maps = [{', '.join(maps)}], iterator_types = [{', '.join(kinds)}], "
        f"kind = #vector.kind<{kind}>}}"
    )


CASES = {
    "read past the edge": (
        "%r = vector.transfer_read %x[%i, %i], %pad : !x, vector<3x4xf32>",
        PADDED[2:5, 2:6],
    ),
    "transposed read": (
        """%r = vector.transfer_read %x[%c1, %i], %pad
            {permutation_map = affine_map<(m, n) -> (n, m)>} : !x, vector<4x2xf32>""",
        PADDED[1:3, 2:6].T,
    ),
    "column read": (
        """%r = vector.transfer_read %x[%c1, %i], %pad
            {permutation_map = affine_map<(m, n) -> (m)>} : !x, vector<4xf32>""",
        PADDED[1:5, 2],
    ),
    "masked read": (
        """%r = vector.mask %mask { vector.transfer_read %x[%c0, %c0], %pad : !x, vector<4x5xf32> }
            : vector<4x5xi1> -> vector<4x5xf32>""",
        np.where(MASK, X, -1),
    ),
    "transposed read with a passthru": (
        """%on = vector.create_mask %c1, %i : vector<5x4xi1>
        %r = vector.mask %on, %a {
          vector.transfer_read %x[%c0, %c0], %pad
            {permutation_map = affine_map<(m, n) -> (n, m)>} : !x, vector<4x5xf32>
        } : vector<5x4xi1> -> vector<4x5xf32>""",
        np.where(np.pad([[True], [True]], ((0, 2), (0, 4))), PADDED[:5, :4].T, X),
    ),
    "mask around nothing": (
        """%n = arith.negf %a : vector<4x5xf32>
        %r = vector.mask %mask, %a { vector.yield %n : vector<4x5xf32> }
            : vector<4x5xi1> -> vector<4x5xf32>""",
        np.where(MASK, -X, X),
    ),
    "transfers on a memref of vectors": (
        """%rows = memref.alloca() : memref<5xvector<5xf32>>
        vector.transfer_write %a, %rows[%i] : vector<4x5xf32>, memref<5xvector<5xf32>>
        %fill = vector.broadcast %pad : f32 to vector<5xf32>
        %r = vector.transfer_read %rows[%i], %fill : memref<5xvector<5xf32>>, vector<4x5xf32>""",
        [*X[:3], [-1] * 5],
    ),
    "no dimensions": (
        """%e = vector.extract %a[%i, 1] : vector<1xf32> from vector<4x5xf32>
        %p = vector.shape_cast %e : vector<1xf32> to vector<f32>
        %q = vector.transpose %p, [] : vector<f32> to vector<f32>
        %z = vector.broadcast %pad : f32 to vector<f32>
        %r = vector.shuffle %q, %z [0, 1, 0] : vector<f32>, vector<f32>""",
        [X[2, 1], -1, X[2, 1]],
    ),
    "masked load": (
        """%r = vector.maskedload %x[%c1, %c1], %mask, %a
            : !x, vector<4x5xi1>, vector<4x5xf32> into vector<4x5xf32>""",
        np.where(MASK, PADDED[1:5, 1:6], X),
    ),
    "gather": (
        """%at = arith.constant dense<[[3, 0], [1, 1]]> : vector<2x2xi32>
        %on = arith.constant dense<[[true, true], [false, true]]> : vector<2x2xi1>
        %else = vector.broadcast %pad : f32 to vector<2x2xf32>
        %r = vector.gather %x[%i, %c0] [%at], %on, %else
            : !x, vector<2x2xi32>, vector<2x2xi1>, vector<2x2xf32> into vector<2x2xf32>""",
        [[X[2, 3], X[2, 0]], [-1, X[2, 1]]],
    ),
    "row at run time": ("%r = vector.extract %a[%i] : vector<5xf32> from vector<4x5xf32>", X[2]),
    "insert at run time": (
        "%r = vector.insert %pad, %a[%i, 1] : f32 into vector<4x5xf32>",
        np.where(X[2, 1] == X, -1, X),
    ),
    "masked reduction": (
        """%start = vector.broadcast %pad : f32 to vector<4xf32>
        %r = vector.mask %mask {
          vector.multi_reduction <maximumf>, %a, %start [1] : vector<4x5xf32> to vector<4xf32>
        } : vector<4x5xi1> -> vector<4xf32>""",
        X.max(axis=1, where=MASK, initial=-1),
    ),
    "scan": (
        """%start = arith.constant dense<0.0> : vector<4xf32>
        %r, %last = vector.scan <add>, %a, %start {inclusive = true, reduction_dim = 1}
            : vector<4x5xf32>, vector<4xf32>""",
        X.cumsum(axis=1),
    ),
    "product of halves": (
        f"""%h = arith.truncf %a : vector<4x5xf32> to vector<4x5xf16>
        %start = vector.broadcast %pad : f32 to vector<4x4xf32>
        %r = vector.contract {contraction("add", "mk", "nk", "mn", "mnk")} %h, %h, %start
            : vector<4x5xf16>, vector<4x5xf16> into vector<4x4xf32>""",
        X @ X.T - 1,
    ),
    "largest square": (
        f"""%start = vector.broadcast %pad : f32 to vector<4xf32>
        %r = vector.contract {contraction("maximumf", "mk", "mk", "m", "mk")} %a, %a, %start
            : vector<4x5xf32>, vector<4x5xf32> into vector<4xf32>""",
        (X * X).max(axis=1),
    ),
    "type cast": (
        """%cast = vector.type_cast %x : !x to memref<vector<4x5xf32>>
        %r = memref.load %cast[] : memref<vector<4x5xf32>>""",
        X,
    ),
}


@on()
@pytest.mark.parametrize("name", CASES)
def test_vector_ops(machine, name):
    body, expected = CASES[name]
    out = np.zeros(np.shape(expected), np.float32)
    origin, type_ = ", ".join(["%c0"] * out.ndim), memref(out).replace("memref", "vector")
    store = f"vector.store %r, %out[{origin}] : !out, {type_}"
    machine.run(f"{LOAD}{body}\n{store}", checked=True, x=X, two=TWO, out=out)
    assert_same(out, expected)


@on()
@pytest.mark.parametrize(("old", "new"), [(5, 8), (8, 3), (24, 16), (6, 1)])
def test_a_bitcast_of_odd_widths(machine, old, new):
    x, out = random("i32", new), np.zeros(old, np.int32)
    body = f"""
        %wide = vector.load %x[%c0] : !x, vector<{new}xi32>
        %v = arith.trunci %wide : vector<{new}xi32> to vector<{new}xi{old}>
        %w = vector.bitcast %v : vector<{new}xi{old}> to vector<{old}xi{new}>
        %r = arith.extui %w : vector<{old}xi{new}> to vector<{old}xi32>
        vector.store %r, %out[%c0] : !out, vector<{old}xi32>"""
    machine.run(body, x=x, out=out)
    bits = sum(int(item) % 2**old << at * old for at, item in enumerate(x))
    assert_same(out, [(bits >> at * new) % 2**new for at in range(old)])


@on()
def test_a_write_stops_at_the_edge(machine):
    out = np.zeros((3, 4), np.float32)
    body = LOAD + "vector.transfer_write %a, %out[%c1, %c1] : vector<4x5xf32>, !out"
    machine.run(body, checked=True, x=X, two=TWO, out=out)
    assert_same(out, np.pad(X[:2, :3], ((1, 0), (1, 0))))


@on()
def test_a_vector_of_booleans_takes_a_byte_for_each(machine):
    x, out = random("i1", 12), np.zeros(12, bool)
    body = """%off = arith.constant false
        %v = vector.transfer_read %x[%c1], %off : !x, vector<12xi1>
        vector.store %v, %out[%c0] : !out, vector<12xi1>"""
    machine.run(body, checked=True, x=x, out=out)
    assert_same(out, [*x[1:], False])


@on("sm_80")
@pytest.mark.parametrize("element", ["f16", "f32"])
def test_elementwise_ops_on_a_subgroup_s_matrix(machine, element):
    x, y = random(element, 16, 16), random(element, 16, 16, seed=1)
    expected = np.maximum(-x - y, y)
    matrix, rows = f'!gpu.mma_matrix<16x16x{element}, "COp">', "{leadDimension = 16 : index}"
    body = f"""
        %a = gpu.subgroup_mma_load_matrix %x[%c0, %c0] {rows} : !x -> {matrix}
        %b = gpu.subgroup_mma_load_matrix %y[%c0, %c0] {rows} : !y -> {matrix}
        %n = gpu.subgroup_mma_elementwise negatef %a : ({matrix}) -> {matrix}
        %d = gpu.subgroup_mma_elementwise subf %n, %b : ({matrix}, {matrix}) -> {matrix}
        %m = gpu.subgroup_mma_elementwise maxf %d, %b : ({matrix}, {matrix}) -> {matrix}
        gpu.subgroup_mma_store_matrix %m, %x[%c0, %c0] {rows} : {matrix}, !x"""
    machine.run(body, block=32, x=x, y=y)
    np.testing.assert_array_equal(x, expected)


@on()
@pytest.mark.parametrize("element", ["i1", "f32"])
def test_compressed_and_expanded_rows(machine, element):
    x, mask = random(element, 2, 8), random("i1", 2, 8, seed=1)
    packed, again = np.zeros_like(x), np.zeros_like(x)
    data, masks = f"vector<2x8x{element}>", "vector<2x8xi1>"
    body = f"""
        %v = vector.load %x[%c0, %c0] : !x, {data}
        %m = vector.load %mask[%c0, %c0] : !mask, {masks}
        %zeros = vector.load %again[%c0, %c0] : !x, {data}
        vector.compressstore %packed[%c0, %c0], %m, %v : !x, {masks}, {data}
        %w = vector.expandload %packed[%c0, %c0], %m, %zeros : !x, {masks}, {data} into {data}
        vector.store %w, %again[%c0, %c0] : !x, {data}"""
    machine.run(body, x=x, mask=mask, packed=packed, again=again)
    assert_same(packed[1, : mask[1].sum()], x[1, mask[1]])
    assert_same(again, np.where(mask, x, 0))


@on()
@pytest.mark.parametrize("element", ["i1", "f32"])
@pytest.mark.parametrize("stride", [1, 2])
def test_gathers_and_scatters_follow_a_view(machine, element, stride):
    x = random(element, 16)
    expected = x.copy()
    expected[1::stride][[1, 3, 5]] = x[1::stride][[4, 0, 6]]
    view, data = f"memref<7x{element}, strided<[{stride}], offset: 1>>", f"vector<4x{element}>"
    types = f"{view}, vector<4xi32>, vector<4xi1>, {data}"
    body = f"""
        %view = memref.subview %x[1] [7] [{stride}] : !x to {view}
        %from = arith.constant dense<[4, 0, 6, 99]> : vector<4xi32>
        %to = arith.constant dense<[0, 2, 4, 99]> : vector<4xi32>
        %m = vector.constant_mask [3] : vector<4xi1>
        %none = ub.poison : {data}
        %v = vector.gather %view[%c0] [%from], %m, %none : {types} into {data}
        vector.scatter %view[%c1] [%to], %m, %v : {types}"""
    machine.run(body, x=x)
    assert_same(x, expected)


@on()
def test_a_masked_contraction_of_another_kind(machine):
    x = np.array([1, -2, 3, -4], np.float32)
    body = """
        %v = vector.load %x[%c0] : !x, vector<4xf32>
        %start = memref.load %x[%c1] : !x
        %m = vector.constant_mask [3] : vector<4xi1>
        %r = vector.mask %m {
          vector.contract {
            indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
            iterator_types = ["reduction"], kind = #vector.kind<maxnumf>
          } %v, %v, %start : vector<4xf32>, vector<4xf32> into f32
        } : vector<4xi1> -> f32
        memref.store %r, %x[%c0] : !x"""
    machine.run(body, x=x)
    assert x[0] == 9
