"""Weights are made empty, and their module's `reset_parameters` fills them.

Each module fills only its own tensors, and never a child's. So after `to_empty`, resetting every
module gives what a normal build does, whether parents or children go first.
"""

import torch
from torch import Tensor, nn


def empty_weights(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape))


@torch.no_grad()
def draw_normal(weights: Tensor, deviation: float) -> None:
    """Exactly `torch.randn(shape) * deviation`, which `normal_(std=...)` may round otherwise."""
    weights.normal_().mul_(deviation)
