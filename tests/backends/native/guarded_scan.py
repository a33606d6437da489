"""Runs the scan kernels on tensors that touch an unreadable page, as guarded.py does the others.

Last of all it hands them one key too few, to show that the guard works.
"""

import itertools
import resource

import torch

from regard.backends.native import library, scan_launch
from regard.backends.native.scan_launch import Inputs
from tests.backends.native.guarded import GuardAllocations, guarded


def run(time, dim, value_dim, per_channel, delta, at_end):
    def new(*shape):
        return guarded(-torch.rand(1, 2, *shape) / dim, at_end)

    x = Inputs(
        new(time, dim),
        new(time, dim),
        new(time, value_dim),
        new(time, dim if per_channel else 1),
        new(time) if delta else None,
        new(dim, value_dim),
        guarded(torch.rand(1, time) < 0.1, at_end),
        0.3,
    )
    dout, dlast = new(time, value_dim), new(dim, value_dim)
    for kernels in library.KERNELS:
        library.instruction_set = kernels
        with GuardAllocations(at_end) as mode:
            results = [*scan_launch.forward(x, learn=False), *scan_launch.forward(x, learn=True)]
            results += scan_launch.backward(x, results[-1], dout, dlast)
        for result in results:
            assert result is None or (
                result.data_ptr() in mode.addresses and result.isfinite().all()
            )


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    torch.manual_seed(0)
    torch.set_num_threads(1)
    sizes = [(1, 1, 1), (1, 33, 113), (16, 16, 16), (19, 7, 260), (131, 33, 7)]
    for size, *options in itertools.product(sizes, *[[True, False]] * 3):
        print(size, options, flush=True)
        run(*size, *options)

    print("overrun", flush=True)
    q, k = torch.ones(1, 1, 17, 7), guarded(torch.ones(1, 1, 16, 7), at_end=True)
    scan_launch.forward(Inputs(q, k, q, None, None, None, None, 1.0), learn=False)
