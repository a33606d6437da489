"""Which optimiser moves which of a model's weights."""

from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from regard.training.muon import Muon
from regard.training.recipe import Recipe

_MAPS = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.RNNBase)


def linear_maps(model: nn.Module) -> list[nn.Parameter]:
    layers = [m for m in model.modules() if isinstance(m, _MAPS)]
    return list({w: None for m in layers for w in m.parameters(recurse=False) if w.ndim > 1})


def optimizers(model: nn.Module, recipe: Recipe) -> list[Optimizer]:
    """Muon, if chosen, takes the linear maps. AdamW takes tables, biases and gains in any case."""
    maps = dict.fromkeys(linear_maps(model) if recipe.optimizer == "muon" else ())
    rest = [weight for weight in model.parameters() if weight not in maps]
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in rest if weight.ndim > 1]},
        {"params": [weight for weight in rest if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    adamw = torch.optim.AdamW(
        groups, 0.0, (0.9, 0.98), weight_decay=recipe.weight_decay, fused=True
    )
    return [adamw, Muon(maps, 0.0, recipe.weight_decay)] if maps else [adamw]
