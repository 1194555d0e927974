"""NVIDIA GPUs, through the driver API of `cuda-bindings`."""

from __future__ import annotations

import itertools
import math
import struct
import threading
import weakref
from array import array
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from lowerdeck.errors import DeviceError, LaunchError, MissingDependencyError
from lowerdeck.runtime import tensor_map as tensor_maps
from lowerdeck.runtime.code import Code
from lowerdeck.runtime.device import ALLOCATION_ALIGNMENT, Device, Launch, Start, Stream

_ON_THE_CPU = 'to run without a GPU, pass device="sim" or --device sim'

try:
    from cuda.bindings import driver
except ImportError:
    raise MissingDependencyError(
        f"launching on a GPU needs the cuda extra: pip install 'lowerdeck[cuda]'; {_ON_THE_CPU}"
    ) from None

_PORTABLE_CLUSTER_SIZE = 8
_JIT_LOG_BYTES = 8192
_RETIRED_MODULES = 256
_POOL_SHARE = 8
"""The pool keeps up to one part in this many of the GPU's memory for later allocations."""


@cache
def open_gpu(ordinal: int) -> CudaDevice:
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError:
        raise MissingDependencyError(f"no NVIDIA driver was found; {_ON_THE_CPU}") from None
    if status:
        raise MissingDependencyError(f"no usable NVIDIA GPU ({status.name}); {_ON_THE_CPU}")
    if ordinal >= (count := _check(driver.cuDeviceGetCount())):
        raise DeviceError(f"there is no GPU {ordinal}: the driver lists {count}")
    return CudaDevice(ordinal)


class CudaDevice(Device):
    """One GPU's primary context, which PyTorch, CuPy and JAX use too."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal
        self._handle = _check(driver.cuDeviceGet(ordinal))
        self._context = _check(driver.cuDevicePrimaryCtxRetain(self._handle))
        self._pool = self._create_pool()
        self._loaded = weakref.WeakKeyDictionary[Code, _LoadedCode]()
        self._retired: list[Any] = []

    @property
    def name(self) -> str:
        return str(_check(driver.cuDeviceGetName(256, self._handle)).split(b"\0")[0].decode())

    @property
    def chip(self) -> str:
        major, minor = (self._get(f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
        return f"sm_{major}{minor}"

    def call(self, function: Callable[..., tuple[Any, ...]], *arguments: object) -> Any:
        """The result of a driver function, called in this GPU's context."""
        return _check(self._in_context(function, *arguments))

    def prepare(self, launch: Launch) -> Start:
        function = self._function(launch)
        if launch.persistent:
            units = self._get("MULTIPROCESSOR_COUNT")
            launch = launch._replace(shape=launch.shape.on_at_most(units))
        grid, block, shared_bytes, cluster = launch.shape
        if shared_bytes > function.shared_limit:
            self._set(function, "MAX_DYNAMIC_SHARED_SIZE_BYTES", shared_bytes)
            function.shared_limit = shared_bytes
        if cluster:
            return self._prepare_clustered(launch, function, cluster)
        head = (function.handle, *grid, *block, shared_bytes)

        def start(arguments: Sequence[bytes], stream: Stream) -> None:
            with function.lock:
                function.set_arguments(*arguments)
                # Our context is nearly always current, so only a refusal pays for switching.
                if driver.cuLaunchKernel(*head, stream, function.table, 0)[0]:
                    self._launch(launch, driver.cuLaunchKernel, *head, stream, function.table, 0)

        return start

    def allocate(self, size: int, label: str, stream: Stream = 0, misalignment: int = 0) -> int:
        status, address = self._in_context(
            driver.cuMemAllocFromPoolAsync, max(size + misalignment, 1), self._pool, stream
        )
        if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
            raise DeviceError(f"the GPU has no room for the {size} bytes of {label}")
        return int(_check((status, address))) + misalignment

    def free(self, address: int, stream: Stream = 0) -> None:
        self.call(driver.cuMemFreeAsync, address - address % ALLOCATION_ALIGNMENT, stream)

    def write(self, address: int, data: memoryview, stream: Stream = 0) -> None:
        self.call(driver.cuMemcpyHtoDAsync, address, data, data.nbytes, stream)
        self.synchronize(stream)  # Pinned memory is read after the call returns.

    def read(self, address: int, into: memoryview, stream: Stream = 0) -> None:
        self.call(driver.cuMemcpyDtoHAsync, into, address, into.nbytes, stream)
        self.synchronize(stream)

    def copy(self, destination: int, source: int, size: int, stream: Stream = 0) -> None:
        self.call(driver.cuMemcpyDtoDAsync, destination, source, size, stream)

    def fill(self, address: int, pattern: bytes, count: int, stream: Stream = 0) -> None:
        size = len(pattern)
        if len(set(pattern)) == 1:
            self.call(driver.cuMemsetD8Async, address, pattern[0], size * count, stream)
        elif size <= 4:
            memset = driver.cuMemsetD16Async if size == 2 else driver.cuMemsetD32Async
            self.call(memset, address, int.from_bytes(pattern, "little"), count, stream)
        else:  # Each word of the pattern is one column of a matrix with an element a row.
            for column, word in enumerate(array("I", pattern)):
                start = address + 4 * column
                self.call(driver.cuMemsetD2D32Async, start, size, word, 1, count, stream)

    def synchronize(self, stream: Stream = 0) -> None:
        self.call(driver.cuStreamSynchronize, stream)

    def synchronize_all(self) -> None:
        self.call(driver.cuCtxSynchronize)

    def order(self, earlier: Stream, later: Stream) -> None:
        event = self.call(driver.cuEventCreate, driver.CUevent_flags.CU_EVENT_DISABLE_TIMING)
        self.call(driver.cuEventRecord, event, earlier)
        self.call(driver.cuStreamWaitEvent, later, event, 0)
        self.call(driver.cuEventDestroy, event)

    def encode_tensor_map(self, tensor_map: tensor_maps.TensorMap) -> bytes:
        return bytes(self._in_context(tensor_maps.encode_for_cuda, tensor_map))

    def _in_context(self, function: Callable[..., Any], *arguments: object) -> Any:
        if driver.cuCtxGetCurrent()[1] == self._context:
            return function(*arguments)
        _check(driver.cuCtxPushCurrent(self._context))
        try:
            return function(*arguments)
        finally:
            driver.cuCtxPopCurrent()

    def _create_pool(self) -> Any:
        properties = driver.CUmemPoolProps()
        properties.allocType = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        properties.location.id = self.ordinal
        pool = self.call(driver.cuMemPoolCreate, properties)
        kept = driver.cuuint64_t(_check(driver.cuDeviceTotalMem(self._handle)) // _POOL_SHARE)
        threshold = driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
        self.call(driver.cuMemPoolSetAttribute, pool, threshold, kept)
        return pool

    def _function(self, launch: Launch) -> _Function:
        if (loaded := self._loaded.get(launch.code)) is None:
            if launch.target.dialect != "nvvm":
                raise LaunchError(
                    f"code for {launch.target.chip} cannot run on CUDA; {_ON_THE_CPU}"
                )
            loaded = self._loaded[launch.code] = _LoadedCode({}, {})
        modules, functions = loaded
        if launch.symbol not in functions:
            image = launch.code.image(launch.symbol)
            if image not in modules:
                modules[image] = self._load(launch, image)
            handle = self.call(driver.cuModuleGetFunction, modules[image], launch.symbol.encode())
            functions[launch.symbol] = _Function(handle, launch.argument_sizes)
        return functions[launch.symbol]

    def _load(self, launch: Launch, image: bytes) -> Any:
        if len(self._retired) > _RETIRED_MODULES:
            self._unload_retired()
        log = bytearray(_JIT_LOG_BYTES)
        options = [
            driver.CUjit_option.CU_JIT_ERROR_LOG_BUFFER,
            driver.CUjit_option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ]
        status, module = self._in_context(
            driver.cuModuleLoadDataEx, image + b"\0", len(options), options, [log, len(log)]
        )
        if status:
            details = log.split(b"\0")[0].decode(errors="replace")
            raise DeviceError(
                f"the {self.name} ({self.chip}) cannot load code for {launch.target.chip}: "
                f"{_describe(status)}\n{details}".strip()
            )
        weakref.finalize(launch.code, self._retired.append, module)
        return module

    def _unload_retired(self) -> None:
        """Unloading waits for the GPU, which the garbage collector must not do at any moment."""
        self.synchronize_all()
        while self._retired:
            self.call(driver.cuModuleUnload, self._retired.pop())

    def _get(self, attribute: str) -> int:
        key = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{attribute}")
        return int(_check(driver.cuDeviceGetAttribute(key, self._handle)))

    def _set(self, function: _Function, attribute: str, value: int) -> None:
        key = getattr(driver.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{attribute}")
        self.call(driver.cuFuncSetAttribute, function.handle, key, value)

    def _launch(self, launch: Launch, function: Callable[..., Any], *arguments: object) -> None:
        (status,) = self._in_context(function, *arguments)
        if status:
            grid, block, _, _ = launch.shape
            raise DeviceError(
                f"cannot launch {launch.symbol!r} with grid {grid} and block {block}: "
                f"{_describe(status)}"
            )

    def _prepare_clustered(
        self, launch: Launch, function: _Function, cluster: Sequence[int]
    ) -> Start:
        if math.prod(cluster) > _PORTABLE_CLUSTER_SIZE:
            self._set(function, "NON_PORTABLE_CLUSTER_SIZE_ALLOWED", 1)
        attribute = driver.CUlaunchAttribute()
        attribute.id = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        size = attribute.value.clusterDim
        size.x, size.y, size.z = cluster
        config = driver.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = launch.shape.grid
        config.blockDimX, config.blockDimY, config.blockDimZ = launch.shape.block
        config.sharedMemBytes = launch.shape.shared_bytes
        config.attrs, config.numAttrs = [attribute], 1
        operands = config, function.handle, function.table, 0

        def start(arguments: Sequence[bytes], stream: Stream) -> None:
            with function.lock:
                function.set_arguments(*arguments)
                config.hStream = stream
                if driver.cuLaunchKernelEx(*operands)[0]:
                    self._launch(launch, driver.cuLaunchKernelEx, *operands)

        return start


class _Function:
    """A loaded entry, with the buffer from which the driver copies each launch's arguments."""

    def __init__(self, handle: Any, argument_sizes: Sequence[int]) -> None:
        self.handle = handle
        self.shared_limit = 0
        sizes = [size + 7 & ~7 for size in argument_sizes]
        self.lock = threading.Lock()
        words = array("Q", bytes(sum(sizes)))
        fields = struct.Struct("".join(f"{size}s" for size in sizes))
        self.set_arguments = partial(fields.pack_into, words, 0)
        self._pointers = array("Q", itertools.accumulate(sizes, initial=words.buffer_info()[0]))
        self.table = self._pointers.buffer_info()[0]


class _LoadedCode(NamedTuple):
    modules: dict[bytes, Any]
    """By image, so that entries which share one share its globals."""
    functions: dict[str, _Function]


def _check(returned: tuple[Any, ...]) -> Any:
    if returned[0]:
        raise DeviceError(_describe(returned[0]))
    return returned[-1]


def _describe(status: Any) -> str:
    text = f"{driver.cuGetErrorString(status)[1].decode()} ({status.name})"
    if status.name.endswith(("ILLEGAL_ADDRESS", "MISALIGNED_ADDRESS")):
        return f"{text}; `lowerdeck check` can find the access"
    return text
