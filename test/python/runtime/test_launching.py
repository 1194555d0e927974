import ml_dtypes
import numpy as np
import pytest
from runtime.targets_under_test import Machine, on_both_devices

import lowerdeck
from lowerdeck import LaunchError
from lowerdeck.runtime.values import aligned_empty

SIMULATOR = Machine("sim", "sm_90")


def kernel(machine, parameters, body, attributes=""):
    source = f"""
    gpu.module @kernels {{
      gpu.func @k({parameters}) kernel {attributes} {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %t = gpu.thread_id x
        {body}
        gpu.return
      }}
    }}"""
    return machine.compile(source).kernels["k"]


def copier(machine, source_type, destination_type=None, attributes=""):
    destination_type = destination_type or source_type
    body = f"""
        %v = memref.load %x[%t] : {source_type}
        memref.store %v, %out[%t] : {destination_type}"""
    return kernel(machine, f"%x: {source_type}, %out: {destination_type}", body, attributes)


STRIDED = "memref<?xi32, strided<[?], offset: ?>>"


@on_both_devices
@pytest.mark.parametrize(
    ("element", "dtype"),
    [
        ("i1", bool),
        ("i8", np.uint8),
        ("index", np.int64),
        ("f64", np.float64),
        ("bf16", ml_dtypes.bfloat16),
        ("f8E4M3FN", ml_dtypes.float8_e4m3fn),
        ("complex<f32>", np.complex64),
    ],
)
def test_element_types(machine, element, dtype):
    x, out = np.arange(8).astype(dtype), np.zeros(8, dtype)
    copier(machine, f"memref<?x{element}>").launch(x, out, grid=1, block=8, device=machine.device)
    assert out.tobytes() == x.tobytes()


@on_both_devices
def test_an_array_of_vectors_has_their_lanes_as_its_last_axis(machine):
    x, out = (aligned_empty((3, 4), np.dtype("f4")) for _ in range(2))
    x[:] = np.arange(12).reshape(3, 4)
    copier(machine, "memref<?xvector<4xf32>>").launch(
        x, out, grid=1, block=3, device=machine.device
    )
    assert out.tolist() == x.tolist()


@on_both_devices
@pytest.mark.parametrize(
    ("type_", "dtype", "value"),
    [
        ("i1", bool, np.True_),
        ("i8", np.int8, -3),
        ("i16", np.uint16, 65535),
        ("index", np.int64, -(2**40)),
        ("f16", np.float16, 1.5),
        ("bf16", ml_dtypes.bfloat16, -2.25),
        ("f32", np.float32, 3),
        ("f64", np.float64, 0.1),
    ],
)
def test_scalars(machine, type_, dtype, value):
    store = kernel(
        machine,
        f"%pad: i8, %v: {type_}, %out: memref<{type_}>",
        f"memref.store %v, %out[] : memref<{type_}>",
    )
    out = np.zeros((), dtype)
    store.launch(1, value, out, grid=1, block=1, device=machine.device)
    assert out == value


@on_both_devices
def test_successive_launches_tell_zeros_apart(machine):
    store = kernel(machine, "%v: f32, %out: memref<f32>", "memref.store %v, %out[] : memref<f32>")
    out = np.ones((), np.float32)
    for value in (0.0, -0.0, 0.0):
        store.launch(value, out, grid=1, block=1, device=machine.device)
        assert out.tobytes() == np.float32(value).tobytes()


@on_both_devices
def test_strided_views_leave_their_gaps_alone(machine):
    x, base = np.arange(20, dtype=np.int32), np.full(12, -1, np.int32)
    copier(machine, STRIDED).launch(x[::-5], base[1::3], grid=1, block=4, device=machine.device)
    assert base.tolist() == [-1, 19, -1, -1, 14, -1, -1, 9, -1, -1, 4, -1]


@on_both_devices
def test_a_static_offset_is_that_of_the_view_given(machine):
    copy = copier(machine, "memref<2xi32, strided<[2], offset: 5>>", "memref<2xi32>")
    out = np.zeros(2, np.int32)
    copy.launch(np.arange(9, dtype=np.int32)[5::2], out, grid=1, block=2, device=machine.device)
    assert out.tolist() == [5, 7]


@on_both_devices
def test_views_keep_their_alignment_and_distance(machine):
    body = """
        %a = memref.extract_aligned_pointer_as_index %x : memref<?xi8> -> index
        %b = memref.extract_aligned_pointer_as_index %y : memref<?xi8> -> index
        memref.store %a, %out[%c0] : memref<2xindex>
        memref.store %b, %out[%c1] : memref<2xindex>"""
    addresses = kernel(machine, "%x: memref<?xi8>, %y: memref<?xi8>, %out: memref<2xindex>", body)
    base, out = aligned_empty((99,), np.dtype("i1")), np.zeros(2, np.int64)
    addresses.launch(base[3:50], base[40:], out, grid=1, block=1, device=machine.device)
    assert (out[0] % 256, out[1] - out[0]) == (3, 37)


@on_both_devices
def test_a_read_only_input_is_taken(machine):
    x, out = np.broadcast_to(np.int32(7), 4), np.zeros(4, np.int32)
    copier(machine, STRIDED).launch(x, out, grid=1, block=4, device=machine.device)
    assert out.tolist() == [7] * 4


@on_both_devices
def test_an_empty_grid_does_nothing(machine):
    x, out = np.ones(4, np.int32), np.zeros(4, np.int32)
    copier(machine, STRIDED).launch(x, out, grid=(1, 0), block=4, device=machine.device)
    copier(machine, STRIDED).launch(x[:0], out[:0], grid=0, block=4, device=machine.device)
    assert not out.any()


@on_both_devices
def test_a_prepared_launch_sees_the_arrays_as_they_are_now(machine):
    x, out = np.ones(4, np.int32), np.zeros(4, np.int32)
    launch = copier(machine, STRIDED).prepare(x, out, grid=[1], block=4, device=machine.device)
    assert not out.any()
    x[:] = 5
    launch()
    assert out.tolist() == [5] * 4


@on_both_devices
def test_clusters(machine):
    if not lowerdeck.targets.get_target(machine.chip).has("clusters"):
        pytest.skip("this GPU has no clusters")
    body = """
        %b = gpu.block_id x
        %c = gpu.cluster_id x
        memref.store %c, %out[%b] : memref<6xindex>"""
    out = np.zeros(6, np.int64)
    ids = kernel(machine, "%out: memref<6xindex>", body)
    ids.launch(out, grid=6, block=1, cluster=2, device=machine.device)
    assert out.tolist() == [0, 0, 1, 1, 2, 2]


class HostDLPack:
    def __init__(self, array):
        self.__dlpack_device__ = array.__dlpack_device__
        self._array = array

    def __dlpack__(self, stream=None):
        return self._array.__dlpack__(stream=stream)


def test_host_arrays_of_other_libraries_come_through_dlpack():
    x, out = np.arange(8, dtype=np.int32), np.zeros(4, np.int32)
    copier(SIMULATOR, STRIDED).launch(
        HostDLPack(x[1::2]), HostDLPack(out), grid=1, block=4, device="sim"
    )
    assert out.tolist() == [1, 3, 5, 7]


FOUR = np.zeros(4, np.float32)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((FOUR,), {}, r"takes 2 arguments \(x, out\), not 1"),
        ((FOUR.astype("f8"), FOUR), {}, "'x' of 'k' .* expected elements of float32, got float64"),
        ((FOUR.astype(">f4"), FOUR), {}, "arrays of dtype >f4"),
        ((FOUR.reshape(2, 2), FOUR), {}, r"expected rank 1, got shape \(2, 2\)"),
        ((FOUR[:3], FOUR), {}, r"expected shape \(4,\), got \(3,\)"),
        ((FOUR, np.zeros(8, "f4")[::2]), {}, "'out' .* expected a contiguous array"),
        ((FOUR, np.frombuffer(bytes(16), "f4")), {}, "'out' .* read-only"),
        ((np.zeros(17, "u1")[1:].view("f4"), FOUR), {}, "not a multiple of 4 bytes"),
        (([0.0] * 4, FOUR), {}, "expected a NumPy or DLPack array, got list"),
        ((b"1234", FOUR), {}, "expected a NumPy or DLPack array, got bytes"),
        ((FOUR, FOUR), {"block": 8}, r"known_block_size is \(4, 1, 1\)"),
        ((FOUR, FOUR), {"block": 0}, "block's x size must be 1 to 1024, not 0"),
        ((FOUR, FOUR), {"block": (64, 32)}, "2048 threads, and the limit is 1024"),
        ((FOUR, FOUR), {"grid": (1, 70000)}, "grid's y size must be 0 to 65535"),
        ((FOUR, FOUR), {"grid": -1}, "grid's x size"),
        ((FOUR, FOUR), {"grid": (1, 1, 1, 1)}, "one to three integers"),
        ((FOUR, FOUR), {"grid": 1.5}, "one to three integers"),
        ((FOUR, FOUR), {"grid": 3, "cluster": 2}, "does not divide"),
        ((FOUR, FOUR), {"dynamic_shared_bytes": 300_000}, "over the limit of 232448"),
        ((FOUR, FOUR), {"dynamic_shared_bytes": -1}, "must be a number of bytes"),
        ((FOUR, FOUR), {"stream": "fast"}, "not a CUDA stream"),
    ],
)
def test_a_wrong_launch_is_refused(arguments, options, message):
    known = "attributes {known_block_size = array<i32: 4, 1, 1>}"
    copy = copier(SIMULATOR, "memref<4xf32>", attributes=known)
    with pytest.raises(LaunchError, match=message):
        copy.launch(*arguments, **{"grid": 1, "block": 4, "device": "sim"} | options)


@pytest.mark.parametrize(
    ("value", "message"),
    [(256, "out of range"), (1.0, "expected an integer, got float"), (FOUR, "got an array")],
)
def test_a_wrong_scalar_is_refused(value, message):
    with pytest.raises(LaunchError, match=message):
        kernel(SIMULATOR, "%n: i8", "").launch(value, grid=1, block=1, device="sim")


def test_unknown_names_get_a_suggestion(axpy):
    program = SIMULATOR.compile(axpy)
    assert "axpi" not in program.kernels
    with pytest.raises(lowerdeck.UsageError, match=r"^unknown kernel 'axpi'; did you mean 'axpy'"):
        program.kernels["axpi"]
    with pytest.raises(lowerdeck.UsageError, match="did you mean 'main'"):
        program.run("mian")
    with pytest.raises(lowerdeck.UsageError, match="did you mean 'sim'"):
        program.run("main", FOUR, FOUR, device="simm")


def test_kernels_of_one_name_go_by_their_modules():
    module = "gpu.module @{} {{ gpu.func @k() kernel {{ gpu.return }} }}"
    program = SIMULATOR.compile(module.format("a") + module.format("b"))
    assert list(program.kernels) == ["a::k", "b::k"]


@pytest.mark.parametrize("space", ["3", "#gpu.address_space<workgroup>"])
def test_an_argument_in_workgroup_memory_is_refused(space):
    copy = copier(SIMULATOR, f"memref<4xi32, {space}>", "memref<4xi32>")
    x, out = np.ones(4, np.int32), np.zeros(4, np.int32)
    with pytest.raises(LaunchError, match=r"argument 'x' .* cannot pass workgroup memory"):
        copy.launch(x, out, grid=1, block=4, device="sim")
