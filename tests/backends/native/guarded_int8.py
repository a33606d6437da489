"""Runs the int8 and rotary kernels on tensors that touch an unreadable page, as guarded.py does.

Last of all it hands over an input that reaches into that page, to show that the guard works.
"""

import ctypes
import itertools
import resource

import torch

from regard.backends import int8, rotary
from regard.backends.native import library
from tests.backends.native.guarded import GuardAllocations, guarded

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    torch.set_grad_enabled(False)
    both = [True, False]
    cases = itertools.product(library.KERNELS, both, [1, 101], [3, 64, 70], [1, 64, 83], both)
    for library.instruction_set, int8.DIRECT, rows, depth, outputs, at_end in cases:
        layer = int8.Int8Linear(torch.ones(outputs, depth), torch.ones(outputs))
        held = {name: guarded(x, at_end) for name, x in layer.state_dict().items()}
        layer.load_state_dict(held, assign=True)
        x = guarded(torch.ones(rows, depth), at_end)
        with GuardAllocations(at_end) as mode:
            y = layer(x)
        assert y.data_ptr() in mode.addresses and (y.round() == depth + 1).all()

    cases = itertools.product(library.KERNELS, [1, 3], [2, 7, 50], [1, 2], both, both)
    for library.instruction_set, time, dim, rows, interleaved, at_end in cases:
        given = torch.ones(2, 3, time, dim), torch.zeros(rows, time).long(), torch.ones(dim // 2)
        x, positions, frequencies = (guarded(t, at_end) for t in (*given[:2], given[2].double()))
        with GuardAllocations(at_end) as mode:
            y = rotary.rotate(x, positions, frequencies, interleaved, 1.0)
        assert y.data_ptr() in mode.addresses and (y == 1).all()

    print("overrun", flush=True)
    short = guarded(torch.ones(1, 4), at_end=True)
    beyond = (ctypes.c_char * (2 * short.nbytes)).from_address(short.data_ptr())
    int8.Int8Linear(torch.ones(4, 4))(torch.frombuffer(beyond, dtype=torch.float32).view(2, 4))
