"""Runs the kernels on tensors that touch an unreadable page, so a stray access kills the process.

Last of all it hands them one key too many, to show that the guard works.
"""

import ctypes
import itertools
import mmap
import resource

import torch
from torch.overrides import TorchFunctionMode

from regard.backends.native import launch, library
from regard.backends.native.launch import Inputs

PAGE, PROT_NONE = mmap.PAGESIZE, 0
mprotect = ctypes.CDLL(None).mprotect
mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def guarded(x, at_end):
    """A copy of the dense tensor x, whose last or first byte lies against a guard page."""
    if not isinstance(x, torch.Tensor) or not x.numel():
        return x
    room = -(-x.nbytes // PAGE) * PAGE
    pages = mmap.mmap(-1, PAGE + room + PAGE)
    start = torch.frombuffer(pages, dtype=torch.uint8).data_ptr()
    assert mprotect(start, PAGE, PROT_NONE) == mprotect(start + PAGE + room, PAGE, PROT_NONE) == 0
    offset = PAGE + (room - x.nbytes if at_end else 0)
    flat = torch.frombuffer(pages, dtype=x.dtype, count=x.numel(), offset=offset)
    return flat.as_strided(x.shape, x.stride()).copy_(x)


class GuardAllocations(TorchFunctionMode):
    def __init__(self, at_end):
        super().__init__()
        self.at_end, self.addresses = at_end, set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if "empty" in function.__name__ or "zeros" in function.__name__:
            result = guarded(result, self.at_end)
            self.addresses.add(result.data_ptr())
        return result


def with_terms(x, queries, keys):
    return x._replace(
        by_query=torch.randn(1, 2, queries, 41),
        by_key=torch.randn(1, 2, keys, 5),
        of_query=torch.randn(1, 2, queries).double(),
        of_key=torch.randn(1, 2, keys).double(),
        slopes=torch.rand(2),
        query_positions=torch.arange(keys - queries, keys)[None],
        key_positions=torch.arange(keys)[None],
        cap=2.0,
    )


def run(queries, keys, dim, value_dim, options, at_end):
    q, k = torch.randn(1, 2, queries, dim), torch.randn(1, 1, keys, dim)
    x = Inputs(q, k, torch.randn(1, 1, keys, value_dim), *[None] * 6, 0.3, options == "causal", 0.0)
    if options in ("ranges", "dense", "additive"):
        first = torch.arange(queries) * keys // queries
        ranges = torch.stack([first, (first + 20).clamp(max=keys)], -1)[None].int()
        x = x._replace(ranges=ranges, key_mask=torch.rand(1, keys) < 0.9)
    if options in ("dense", "additive"):
        pairs = (1, 1, queries, keys)
        x = x._replace(mask=torch.rand(pairs) < 0.9, bias=torch.randn(pairs))
        x = x._replace(seed=torch.tensor(1), dropout=0.1)
    if options == "additive":
        x = x._replace(vector=torch.randn(2, dim))
    if options in ("terms", "gaps"):
        x = with_terms(x, queries, keys)
    if options == "gaps":
        spans = torch.randint(-9, keys + 9, (1, 2, queries, 6), dtype=torch.int32)
        x = x._replace(spans=spans, stride=2, key_mask=torch.rand(1, keys) < 0.9, shift=-1.0)
    x = Inputs(*(guarded(value, at_end) for value in x))
    dout = guarded(torch.randn(1, 2, queries, value_dim), at_end)
    dlse = guarded(torch.randn(1, 2, queries), at_end) if options == "terms" else None
    with GuardAllocations(at_end) as mode:
        out, stats, _ = launch.forward(x)
        gradients = launch.backward(x, out, stats, dout, dlse, x.bias is not None)
    assert {result.data_ptr() for result in (out, stats, *gradients[:3])} <= mode.addresses
    assert all(result.isfinite().all() for result in (out, *gradients))


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    torch.manual_seed(0)
    torch.set_num_threads(1)
    lengths = [(n, n) for n in (1, 15, 17, 63, 65, 127, 129, 513)] + [(1, 65), (3, 17), (65, 3)]
    for kernels, length, widths, options, at_end in itertools.product(
        library.KERNELS,
        lengths,
        [(1, 1), (7, 3), (33, 80)],
        ["none", "causal", "ranges", "dense", "additive", "terms", "gaps"],
        [True, False],
    ):
        library.instruction_set = kernels
        print(kernels, length, widths, options, at_end, flush=True)
        run(*length, *widths, options, at_end)

    print("overrun", flush=True)
    q, k = torch.ones(1, 1, 17, 7), guarded(torch.ones(1, 1, 17, 7), at_end=True)
    beyond = torch.frombuffer(
        (ctypes.c_char * (18 * 7 * 4)).from_address(k.data_ptr()), dtype=torch.float32
    ).view(1, 1, 18, 7)
    launch.forward(Inputs(q, beyond, beyond, *[None] * 6, 1.0, False, 0.0))
