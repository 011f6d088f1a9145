"""An array in GPU memory, with the part of NumPy's interface that datasets use."""

from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray


class DeviceArray:
    """A view of a PyTorch `tensor`. Only `np.asarray` copies it to the host."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor

    @classmethod
    def from_tensor(cls, name: str, tensor: Any) -> Self:
        """Wrap the argument `name`, which must be a dense tensor of real numbers."""
        if tensor.is_complex() or str(tensor.layout) != "torch.strided":
            raise ValueError(
                f"{name} must be a dense tensor of real numbers, "
                f"got {tensor.dtype} with layout {tensor.layout}"
            )
        return cls(tensor.detach())

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape)

    @property
    def ndim(self) -> int:
        return int(self.tensor.ndim)

    @property
    def size(self) -> int:
        return int(self.tensor.numel())

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of computations on this array: float32 for float32, otherwise float64."""
        return np.dtype(np.float32 if str(self.tensor.dtype) == "torch.float32" else np.float64)

    def __len__(self) -> int:
        return len(self.tensor)

    def __getitem__(self, key: Any) -> Self:
        return type(self)(self.tensor[key])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.astype(self.dtype).tensor.cpu().numpy(), dtype)

    def reshape(self, *shape: int) -> Self:
        return type(self)(self.tensor.reshape(shape))

    def astype(self, dtype: np.dtype[Any]) -> Self:
        """Return a contiguous float array of `dtype`, copying only if necessary."""
        tensor = self.tensor.float() if dtype.type is np.float32 else self.tensor.double()
        return type(self)(tensor.contiguous())
