"""The memory that a step of training takes, for a run's table of costs."""

import copy
from dataclasses import replace

import torch
from torch import nn

from regard.core.host import CPU, device_of
from regard.tasks.task import Batches
from regard.training.memory import PeakMemory
from regard.training.optimizers import optimizers
from regard.training.passes import Passes, Spread, backpropagate
from regard.training.ranks import ALONE
from regard.training.recipe import Recipe


def peak_of_step(
    network: nn.Module, objective: Batches, recipe: Recipe, spread: Spread, last_step: int
) -> int:
    """Bytes of live tensors in a step on a batch of median size, with the optimiser's state.

    A batch that came in pieces may not fit whole. It is then the last step's, in such pieces.
    """
    network, device = copy.deepcopy(network).train(), device_of(network)
    network.to(device).zero_grad()  # Which also lays out a copied RNN as cuDNN needs it.
    recipe, passes = recipe.suited_to(network), Passes(network, replace(spread, ranks=ALONE))
    with torch.random.fork_rng(devices=[] if device == CPU else [device]), PeakMemory() as memory:
        if not spread.divides:
            backpropagate(network, objective, objective.median_batch(), recipe)
        else:
            rows = objective.rows(last_step, recipe.seed)
            own = replace(rows, count=-(-rows.count // spread.ranks.size))
            passes.in_pieces(objective.loss, own, last_step, recipe)
    for optimizer in (stepped := optimizers(network, recipe)):
        optimizer.step()  # Which allocates its state.
    kept = (x for o in stepped for state in o.state.values() for x in state.values())
    return memory.peak + sum(x.nbytes for x in (*network.parameters(), *kept))
