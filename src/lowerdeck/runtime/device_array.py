"""Arrays that host functions return on the GPU."""

from __future__ import annotations

import contextlib
import sys
from typing import TYPE_CHECKING, Any

from lowerdeck.errors import DeviceError
from lowerdeck.runtime import dlpack
from lowerdeck.runtime.device import Stream
from lowerdeck.runtime.elements import get_element
from lowerdeck.runtime.staging import download
from lowerdeck.runtime.view import View

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import DTypeLike, NDArray

    from lowerdeck.runtime.cuda import CudaDevice

_NO_SYNCHRONIZATION = -1


class Storage:
    """GPU memory that is filled on one stream, and freed on it when its last array goes."""

    def __init__(
        self,
        device: CudaDevice,
        stream: Stream,
        stream_owners: dict[int, object],
        *,
        address: int | None = None,
        lender: object = None,
    ) -> None:
        """Either owns the allocation at `address`, or keeps its `lender` alive."""
        self.device = device
        self.stream = stream
        self.stream_owners = stream_owners
        self._address = address
        self._lender = lender
        self._used_elsewhere = False

    def home(self, ordinal: int) -> Stream:
        return self.stream

    def note_use(self, stream: Stream) -> None:
        self._used_elsewhere |= stream != self.stream

    def __del__(self) -> None:
        if self._address is not None and not sys.is_finalizing():
            with contextlib.suppress(DeviceError):  # After a fault, the context holds no memory.
                if self._used_elsewhere:
                    self.device.synchronize_all()
                self.device.free(self._address, self.stream)


class DeviceArray:
    """Share it through DLPack (`torch.from_dlpack`), or copy it to the host (`numpy.asarray`)."""

    def __init__(self, view: View, storage: Storage) -> None:
        self.view = view
        self.storage = storage
        self.ordinal = storage.device.ordinal or 0

    @property
    def shape(self) -> tuple[int, ...]:
        return self.view.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return get_element(self.view.element).dtype

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("an array on the GPU must be copied to be read on the host")
        array = download(self.storage.device, self.view, self.storage.stream)
        return array if dtype is None else array.astype(dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self.ordinal

    def __dlpack__(
        self,
        *,
        stream: Stream | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("this array is only shared in place; numpy.asarray copies it")
        consumer = 0 if stream is None or stream == dlpack.DEFAULT_STREAM else stream
        if consumer not in (self.storage.stream, _NO_SYNCHRONIZATION):
            self.storage.device.order(self.storage.stream, consumer)
        self.storage.note_use(consumer)
        return dlpack.export(self.view, self.ordinal, self.storage, max_version)

    def __repr__(self) -> str:
        return f"DeviceArray({self.view}, on GPU {self.ordinal})"
