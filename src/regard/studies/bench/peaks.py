"""The machine's own limits: multiply-adds on all threads, and reading from memory."""

import ctypes
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from regard.backends.native.eager import Kernel
from regard.report.bench.measurements import Peaks
from regard.studies.bench.timing import timed

kernel = Kernel("peak", "4q")

_MULTIPLY_ADDS = 2**29  # For each thread: some milliseconds, short enough to go undisturbed.
_SIDE = 1024  # Of the matrices that PyTorch multiplies.
_FLOATS = 2**28  # A gigabyte, of which the largest caches hold little.


def measure_peaks(tries: int = 10) -> Peaks:
    """The best of several tries, by the kernel or by PyTorch, whichever reaches more."""

    def best(work: Callable[[], object], amount: float, times: int = tries) -> float:
        return amount / min(timed(work) for _ in range(times))

    square, data = torch.ones(_SIDE, _SIDE), torch.ones(_FLOATS)
    product = partial(torch.mm, square, square, out=torch.empty_like(square))
    fma = matmul = best(product, 2 * _SIDE**3)
    bandwidth = best(data.sum, data.nbytes, 1 + tries // 3)
    if native := bool(kernel.runners):
        multiply = partial(run_kernel, None, _MULTIPLY_ADDS * torch.get_num_threads())
        read = partial(run_kernel, data, len(data))
        fma = max(fma, best(multiply, 2 * multiply()[0], 3 * tries))
        bandwidth = max(bandwidth, best(read, 4 * read()[0]))
    return Peaks(fma=fma, matmul=matmul, bandwidth=bandwidth, native=native)


def higher(a: Peaks, b: Peaks) -> Peaks:
    return Peaks(
        fma=max(a["fma"], b["fma"]),
        matmul=max(a["matmul"], b["matmul"]),
        bandwidth=max(a["bandwidth"], b["bandwidth"]),
        native=a["native"],
    )


def run_kernel(data: Tensor | None, count: int) -> tuple[int, float]:
    """Adds up nearly `count` floats, or makes as many multiply-adds. Their number, and the sum."""
    done, total = ctypes.c_int64(), ctypes.c_float()
    address = 0 if data is None else data.data_ptr()
    kernel(address, count, ctypes.addressof(done), ctypes.addressof(total))
    return done.value, total.value
