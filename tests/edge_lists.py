"""Small directed graphs with the features that trip graph code."""

import torch


def directed(keys, queries=None, density=0.15):
    """Distinct edges in no order. Node 1 hears all, node 2 tells all but 0, and 0 hears none."""
    mask = torch.rand(queries or keys, keys) < density
    mask[1] = mask[:, 2] = True
    mask[0] = False
    index = mask.nonzero().T.flip(0)
    return index[:, torch.randperm(index.shape[1])]


def mask_of(index, keys, queries=None):
    mask = torch.zeros(queries or keys, keys, dtype=torch.bool)
    mask[index[1], index[0]] = True
    return mask
