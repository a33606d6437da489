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


def by_node(nodes, width, at_end):
    """Two heads, laid out so that the kernel reads them in place."""
    return guarded(torch.randn(1, nodes, 2, width), at_end).transpose(1, 2)


def inputs(queries, keys, dim, value_dim, score, at_end):
    sources, targets = (guarded(ends.contiguous(), at_end) for ends in directed(keys, queries))
    with GuardAllocations(at_end):
        lists = edge_launch.sort(sources, targets, keys, queries)
        lists += edge_launch.sort(targets, sources, queries, keys)
    return Inputs(
        by_node(queries, dim, at_end),
        by_node(keys, dim, at_end),
        by_node(keys, value_dim, at_end),
        None if score == "dot" else guarded(torch.randn(2, dim), at_end),
        *lists,
        guarded(torch.arange(keys)[None] != 1, at_end),
        torch.tensor(1),
        score,
        0.3,
        0.1,
    )


def run(queries, keys, dim, value_dim, score, at_end):
    x = inputs(queries, keys, dim, value_dim, score, at_end)
    dout = by_node(queries, value_dim, at_end)
    dlse = by_node(queries, 1, at_end)[..., 0]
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
    edge_launch.forward(x._replace(k=by_node(8, 7, at_end=True)))
