"""Runs the decode kernel on tensors that touch an unreadable page, as guarded.py does the others.

Last of all it hands it one page too many, to show that the guard works.
"""

import itertools
import resource
from dataclasses import replace

import torch

from regard.backends.native import decode_launch, library
from regard.core.packed import Paged
from tests.backends.native.guarded import GuardAllocations, guarded
from tests.backends.native.stored import FORMS


def guard(x, at_end):
    if isinstance(x, torch.Tensor):
        return guarded(x.contiguous(), at_end)
    tensors = {name: part for name, part in vars(x).items() if isinstance(part, torch.Tensor)}
    return replace(x, **{name: guard(part, at_end) for name, part in tensors.items()})


def run(form, dtype, keys, dim, at_end):
    q, stored = torch.randn(1, 3, 1, dim), FORMS[form](1, 1, keys, dim, dtype=dtype)
    mask = torch.arange(keys)[None, None, None] >= (keys - 5 if keys > 512 else 0)
    bias, sinks = torch.randn(1, 3, 1, keys), torch.randn(1, 3, 1, 1)
    q, stored, mask, bias, sinks = (guard(x, at_end) for x in (q, stored, mask, bias, sinks))
    for kernels, offsets in itertools.product(library.KERNELS, (None, bias)):
        library.instruction_set = kernels
        with GuardAllocations(at_end) as mode:
            results = decode_launch.step(q, stored, stored, mask, offsets, sinks, 0.3, 0.0, True)
        assert all(x.data_ptr() in mode.addresses and x.isfinite().all() for x in results)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    torch.manual_seed(0)
    torch.set_num_threads(1)
    sizes = [(1, 1), (33, 7), (515, 33)]
    for form, dtype, size, at_end in itertools.product(
        FORMS, decode_launch.NUMBERS, sizes, [True, False]
    ):
        print(form, dtype, size, at_end, flush=True)
        run(form, dtype, *size, at_end)

    print("overrun", flush=True)
    beyond = Paged(guarded(torch.ones(1, 1, 16, 7), at_end=True), torch.tensor([[0, 1]]).int(), 17)
    decode_launch.step(torch.ones(1, 1, 1, 7), beyond, beyond, None, None, None, 1.0, 0.0, False)
