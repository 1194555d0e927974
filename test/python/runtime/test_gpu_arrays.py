"""Arrays of other libraries, streams, and what only a real GPU has."""

import gc
import threading

import numpy as np
import pytest
from runtime.targets_under_test import Machine

import lowerdeck

pytestmark = pytest.mark.gpu

GPU = Machine("cuda")
SLOW = 50_000_000
"""Clock cycles: long enough for a launch on the wrong stream to overtake."""

DOUBLE = """
func.func @main(%x: memref<?xbf16>) -> memref<?xbf16> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %x, %c0 : memref<?xbf16>
  %y = gpu.alloc(%n) : memref<?xbf16>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %v = memref.load %x[%bx] : memref<?xbf16>
    %d = arith.addf %v, %v : bf16
    memref.store %d, %y[%bx] : memref<?xbf16>
    gpu.terminator
  }
  return %y : memref<?xbf16>
}"""


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def program(axpy):
    return GPU.compile(axpy)


@pytest.fixture
def x_and_y(torch, program):
    program.run("main", *torch.zeros(2, 1024, device="cuda"))  # Loading code waits for the GPU.
    pair = torch.zeros(2, 1024, device="cuda").unbind()
    torch.cuda.synchronize()
    return pair


@pytest.mark.parametrize("prepared", [False, True])
def test_the_current_stream_is_used(torch, program, x_and_y, prepared):
    x, y = x_and_y
    launch = program.kernels["axpy"].prepare(x, y, grid=4, block=256)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(SLOW)
        x.fill_(2)
        launch() if prepared else program.run("main", x, y)
        assert y.tolist() == [5] * 1024


def test_a_given_stream_waits_for_the_current_one(torch, program, x_and_y):
    x, y = x_and_y
    stream = torch.cuda.Stream()
    torch.cuda._sleep(SLOW)
    x.fill_(2)
    program.run("main", x, y, stream=stream)
    stream.synchronize()
    assert y.tolist() == [5] * 1024


def test_libraries_and_host_arrays_mix(torch, program):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        y = cupy.asarray(np.ones(101, np.float32))[1:]
        program.run("main", torch.ones(100, device="cuda"), y)
        program.run("main", np.ones(100, np.float32), y)
        program.run("main", torch.ones(100), y)
        assert y.get().tolist() == [8.5] * 100


def test_jax_arrays_come_through_dlpack(program, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    x, y = (jax.device_put(np.full(100, value, np.float32)) for value in (2, 1))
    program.run("main", x, y)
    assert y.tolist() == [6] * 100


def test_a_thread_without_a_context_can_launch(program, x_and_y):
    x, y = x_and_y
    thread = threading.Thread(target=program.run, args=("main", x.fill_(2), y))
    thread.start()
    thread.join()
    assert y.tolist() == [5] * 1024


def test_a_result_stays_on_the_gpu_for_as_long_as_it_is_shared(torch):
    double = GPU.compile(DOUBLE)
    x = torch.arange(64, device="cuda", dtype=torch.bfloat16)
    (once,) = double.run("main", x)
    (twice,) = double.run("main", once)
    assert np.asarray(once).tolist() == (2 * x).tolist()
    shared = torch.from_dlpack(twice)
    del once, twice
    gc.collect()
    for _ in range(4):
        double.run("main", x)
    assert shared.dtype == torch.bfloat16
    assert torch.equal(shared, 4 * x)
    assert torch.from_dlpack(double.run("main", x[:0])[0]).shape == (0,)


def test_results_are_freed(torch):
    double, x = GPU.compile(DOUBLE), torch.ones(2**22, device="cuda", dtype=torch.bfloat16)
    addresses = {torch.from_dlpack(double.run("main", x)[0]).data_ptr() for _ in range(12)}
    assert len(addresses) < 4


def test_what_cannot_run_is_refused(torch, program, axpy):
    x = torch.ones(4, device="cuda")
    with pytest.raises(lowerdeck.LaunchError, match="on GPU 0, but the device is the simulator"):
        program.run("main", x, x, device="sim")
    with pytest.raises(lowerdeck.LaunchError, match="DLPack"):
        program.run("main", x.to_sparse(), x)
    with pytest.raises(lowerdeck.LaunchError, match="code for gfx942 cannot run on CUDA"):
        lowerdeck.compile(axpy, "gfx942").run("main", x, x, device="cuda")
    with pytest.raises(lowerdeck.DeviceError, match="cannot load code for sm_103a"):
        lowerdeck.compile(axpy, "sm_103a").run("main", x, x)
    with pytest.raises(lowerdeck.DeviceError, match="there is no GPU 99"):
        program.run("main", x, x, device="cuda:99")
