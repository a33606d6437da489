"""The patterns on a grid as masks, by plain loops, and a layer held to one."""

import itertools

import torch

from tests.harness import plain
from tests.oracles import layer_equals, merged, projected


def pairs(grid, function):
    """function(query's coordinates, key's coordinates) for each pair of cells: [query, key]."""
    cells = list(itertools.product(*map(range, grid)))
    return torch.tensor([[function(query, key) for key in cells] for query in cells])


def equals_masked(layer, mask, bias=None):
    """Holds a layer to dense attention under a mask. `bias` is a function, for its gradients."""

    def dense(x):
        return merged(layer, plain(*projected(layer, x), bias and bias(), mask=mask))

    layer_equals(layer, dense, len(mask))
