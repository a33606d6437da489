"""Runs the edge kernels on tensors that touch an unreadable page, as guarded.py does the others.

Last of all it hands them one key too few, to show that the guard works.
"""

import itertools
import resource

import torch

from regard.backends.native import edge_launch, library
from regard.backends.native.edge_launch import SCORES, Inputs
from tests.backends.native.guarded import GuardAllocations, guarded
from tests.edge_lists import directed


def inputs(queries, keys, dim, value_dim, score, at_end):
    def new(*shape):
        return guarded(torch.randn(shape), at_end)

    sources, targets = (guarded(ends.contiguous(), at_end) for ends in directed(keys, queries))
    with GuardAllocations(at_end):
        lists = edge_launch.sort(sources, targets, keys, queries)
        lists += edge_launch.sort(targets, sources, queries, keys)
    return Inputs(
        new(1, 2, queries, dim),
        new(1, 1, keys, dim),
        new(1, 1, keys, value_dim),
        None if score == "dot" else new(2, dim),
        *lists,
        guarded(torch.arange(keys)[None] != 1, at_end),
        torch.tensor(1),
        score,
        0.3,
        0.1,
    )


def run(queries, keys, dim, value_dim, score, at_end):
    x = inputs(queries, keys, dim, value_dim, score, at_end)
    dout = guarded(torch.randn(1, 2, queries, value_dim), at_end)
    dlse = guarded(torch.randn(1, 2, queries), at_end)
    for kernels in library.KERNELS:
        library.instruction_set = kernels
        with GuardAllocations(at_end) as mode:
            results = [*edge_launch.forward(x)]
            results += edge_launch.backward(x, *results, dout, dlse, learn_vector=True)
        assert all(r.data_ptr() in mode.addresses and r.isfinite().all() for r in results)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    torch.manual_seed(0)
    torch.set_num_threads(1)
    for nodes, widths, *options in itertools.product(
        [(2, 3), (17, 33), (129, 130)], [(1, 1), (7, 3), (16, 33)], SCORES, [True, False]
    ):
        print(nodes, widths, options, flush=True)
        run(*nodes, *widths, *options)

    print("overrun", flush=True)
    x = inputs(9, 9, 7, 7, "dot", at_end=True)
    edge_launch.forward(x._replace(k=guarded(torch.ones(1, 1, 8, 7), at_end=True)))
