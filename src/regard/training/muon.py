"""Muon: momentum, with each matrix's update made nearly orthogonal.

Jordan et al. (2024), "Muon: An optimizer for hidden layers in neural networks". PyTorch's own
works on one matrix at a time and in bfloat16, which most CPUs only emulate.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from regard.backends.product import product
from regard.training.shards import local, on_whole_matrices

_MOMENTUM = 0.9


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__([{"params": list(matrices)}], {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        for weights in by_shape.values():
            first, held = weights[0], [local(weight) for weight in weights]
            updates = on_whole_matrices(orthogonalise, self._look_ahead(weights).flatten(2), first)
            # At this size an update is as large as AdamW's, so that the two share a learning
            # rate: Liu et al. (2025), section 2.2, arXiv:2502.16982.
            size = 0.2 * max(len(first), updates.shape[2]) ** 0.5
            steps = list(updates.reshape(len(held), *held[0].shape))
            torch._foreach_mul_(held, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(held, steps, alpha=-group["lr"] * size)

    def _look_ahead(self, weights: list[Tensor]) -> Tensor:
        """Updates the momenta, and returns Nesterov's directions, stacked."""
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        momenta = [local(self.state[weight]["momentum"]) for weight in weights]
        gradients = [local(weight.grad) for weight in weights if weight.grad is not None]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        return torch.stack(gradients).lerp_(torch.stack(momenta), _MOMENTUM)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Moves each matrix's singular values to about 1, by five Newton-Schulz steps."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / torch.linalg.matrix_norm(x, keepdim=True).clamp_min(1e-12)
    for _ in range(5):
        gram = product(x, x.mT)
        x = product(product(gram, gram, gram, beta=-4.775, alpha=2.0315), x, x, beta=3.4445)
    return x.mT if tall else x
