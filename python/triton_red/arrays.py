"""NumPy arrays as a kernel's arguments, where there is no PyTorch."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any


class from_numpy:
    """Lends a NumPy array to a kernel on the CPU or in the simulator, as `torch.from_numpy` would."""

    is_cpu = True

    def __init__(self, array: Any) -> None:
        if not (array.flags.writeable and array.dtype.isnative):
            raise ValueError("a kernel takes only arrays that are writeable, and in this machine's byte order")
        self._array, self.dtype = array, array.dtype.name

    def data_ptr(self) -> int:
        return int(self._array.ctypes.data)

    def untyped_storage(self) -> Any:
        reaches = [stride * (extent - 1) for stride, extent in zip(self._array.strides, self._array.shape, strict=True)]
        start = self.data_ptr() + sum(reach for reach in reaches if reach < 0)
        size = self._array.size and sum(map(abs, reaches)) + self._array.itemsize
        return SimpleNamespace(data_ptr=lambda: start, nbytes=lambda: size)
