"""Runs the linear kernel on tensors that touch an unreadable page, as guarded.py does the others.

Last of all it hands it weights that reach into that page, to show that the guard works.
"""

import itertools
import resource
from unittest import mock

import torch

from regard.backends import linear
from regard.backends.native import library
from tests.backends.native.guarded import GuardAllocations, guarded

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    torch.set_grad_enabled(False)
    linear.LEAST_WEIGHTS = 1
    cases = itertools.product(library.KERNELS, [5, 17], [4, 20], [1, 13], [True, False])
    for library.instruction_set, rows, depth, outputs, at_end in cases:
        shapes = (rows, depth), (outputs, depth), (outputs,)
        x, weight, bias = (guarded(torch.ones(shape), at_end) for shape in shapes)
        with GuardAllocations(at_end) as mode:
            y = linear.linear(x, weight, bias)
        assert y.data_ptr() in mode.addresses and (y == depth + 1).all()

    print("overrun", flush=True)
    short = guarded(torch.ones(1, 4), at_end=True)
    with mock.patch.object(linear, "takes", return_value=True):
        linear.linear(torch.ones(4, 4), short.expand(2, 4))
