"""Selection of a CUDA device, and transfers between it and the host."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
import triton
from numpy.typing import NDArray
from torch import Tensor

from sensorimotor._engine.device_array import DeviceArray
from sensorimotor._utils.validation import get_float_dtype, validate_float_array

# Chunks in flight. Each holds a pinned staging buffer and a device buffer.
_MAX_PENDING_CHUNKS = 3
_MAX_CHUNK_BYTES = 32 << 20
_MAX_CHUNK_ROWS = 1 << 17
# Triton's interpreter patches global state while it runs a kernel.
_INTERPRETER_LOCK = threading.RLock()


def is_interpreted() -> bool:
    """Return whether `TRITON_INTERPRET=1` is set, so that the kernels run on CPU tensors."""
    return bool(triton.knobs.runtime.interpret)


def resolve_device(name: str) -> torch.device:
    """Return the device for "cuda" or "cuda:N", or raise `RuntimeError` if there is none."""
    if is_interpreted():
        return torch.device("cpu")
    if not torch.cuda.is_available():
        cause = "no GPU or driver was found" if torch.version.cuda else "PyTorch is a CPU build"
        raise RuntimeError(
            f"device={name!r} is unavailable: {cause}. Check nvidia-smi, CUDA_VISIBLE_DEVICES and "
            "the PyTorch installation, or use device='cpu'"
        )
    index = int(name.partition(":")[2] or torch.cuda.current_device())
    if index >= (device_count := torch.cuda.device_count()):
        raise RuntimeError(
            f"device={name!r} does not exist: there are {device_count} GPUs, "
            f"so use 'cuda:0' to 'cuda:{device_count - 1}'"
        )
    return torch.device("cuda", index)


@contextmanager
def use_device(device: torch.device) -> Iterator[None]:
    """Make `device` current, as Triton requires, and report a lack of memory as `MemoryError`."""
    try:
        with torch.cuda.device(device) if device.type == "cuda" else _INTERPRETER_LOCK:
            yield
    except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
        # Creating a CUDA context on a full GPU raises the second type.
        if "out of memory" not in str(error):
            raise
        raise MemoryError(
            f"device='{device}' has too little free memory. Free some, or use a smaller shape, "
            "another GPU or device='cpu'"
        ) from error


def get_free_bytes(device: torch.device) -> int:
    """Return the memory available on `device`, including PyTorch's unused cache."""
    if device.type != "cuda":
        return 1 << 30
    cached_bytes = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return int(torch.cuda.mem_get_info(device)[0] + cached_bytes)


def move_to_device(array: Any, device: torch.device) -> Tensor:
    """Return a small NumPy array, or a tensor, as a tensor on `device`."""
    # Unlike from_numpy, from_dlpack accepts a read-only array without a warning.
    tensor = array if isinstance(array, Tensor) else torch.from_dlpack(array)
    return tensor.to(device, non_blocking=True)


def download(tensor: Tensor) -> NDArray[Any]:
    """Return `tensor` as a new NumPy array."""
    # PyTorch's threads share the page faults of the new array, which cost more than the transfer.
    staging = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=tensor.is_cuda).copy_(tensor)
    array: NDArray[Any] = np.empty_like(staging.numpy())
    torch.from_numpy(array).copy_(staging)
    return array


@cache
def _get_copy_stream(device: torch.device) -> torch.cuda.Stream:
    # PyTorch keeps a memory pool per stream, so a new stream per call would allocate each time.
    return torch.cuda.Stream(device)


def iter_chunks(
    values: Any, device: torch.device, max_rows: int | None = None
) -> Iterator[tuple[slice, Tensor]]:
    """Yield slices of the first axis of `values`, each with its float tensor on `device`.

    A NumPy array is staged through pinned memory, so that the upload of one chunk overlaps the
    kernels that the caller queues for the previous one. The slices do not depend on where
    `values` is stored or on the free memory, so sums over them are reproducible.
    """
    row_bytes = values.size // len(values) * get_float_dtype(values.dtype).itemsize
    row_count = min(_MAX_CHUNK_BYTES // row_bytes, _MAX_CHUNK_ROWS)
    row_count = max(row_count if max_rows is None else min(row_count, max_rows), 1)
    pending: deque[torch.cuda.Event] = deque()
    for start in range(0, len(values), row_count):
        rows = slice(start, min(start + row_count, len(values)))
        # Bounding the queue also lets Ctrl-C take effect promptly.
        if len(pending) == _MAX_PENDING_CHUNKS:
            pending.popleft().synchronize()
        yield rows, _upload_chunk(values, rows, device)
        if device.type == "cuda" and rows.stop < len(values):
            pending.append(torch.cuda.current_stream().record_event())


def _upload_chunk(values: Any, rows: slice, device: torch.device) -> Tensor:
    if isinstance(values, DeviceArray):
        return values.tensor[rows].to(device)
    source = torch.from_dlpack(validate_float_array("X", values[rows]))
    if device.type != "cuda":
        return source
    # PyTorch fills the buffer on several threads, and reuses it only once its copy has finished.
    staging = torch.empty_like(source, pin_memory=True).copy_(source)
    compute_stream, copy_stream = torch.cuda.current_stream(), _get_copy_stream(device)
    with torch.cuda.stream(copy_stream):
        chunk = staging.to(device, non_blocking=True)
    compute_stream.wait_stream(copy_stream)
    chunk.record_stream(compute_stream)
    return chunk


def _upload_array(values: NDArray[Any], device: torch.device) -> DeviceArray:
    with use_device(device):
        dtype = getattr(torch, get_float_dtype(values.dtype).name)
        tensor = torch.empty(values.shape, dtype=dtype, device=device)
        # A sequence can be far longer than a chunk, so split the steps where that needs no copy.
        source = values.reshape(-1, values.shape[-1]) if values.flags.c_contiguous else values
        for rows, chunk in iter_chunks(source, device):
            tensor.view(source.shape)[rows] = chunk
        if device.type == "cuda":
            torch.cuda.current_stream().synchronize()
    return DeviceArray(tensor)


@cache
def _get_upload_executor(process_id: int) -> ThreadPoolExecutor:
    # A new thread would also start a new OpenMP pool. A forked child needs its own executor.
    return ThreadPoolExecutor(1, thread_name_prefix="sensorimotor-upload")


def start_upload(values: NDArray[Any], device: torch.device) -> Callable[[], DeviceArray]:
    """Copy `values` to `device` in the background, and return a function that waits for them."""
    return _get_upload_executor(os.getpid()).submit(_upload_array, values, device).result
