"""Cross-entropy with an L2 penalty."""

from dataclasses import replace
from typing import final

import torch
from torch import nn

from regard.models.graphs.network import GraphNetwork
from regard.tasks.supervised.examples import Batch
from regard.tasks.supervised.objective import Objective
from regard.training.loss import Loss


@final
class Penalised(Objective):
    """The penalty passes through Adam, as in the papers, which the trainer's decay does not.

    Adam then takes to zero the weights of a word that no training node has.
    """

    def loss(self, model: nn.Module, batch: Batch) -> Loss:
        assert isinstance(model, GraphNetwork)
        loss = super().loss(model, batch)
        if not model.training:
            return loss
        squares = torch.stack([weight.square().sum() for weight in model.parameters()]).sum()
        share = loss.count / len(self.dataset.train)
        return replace(loss, objective=loss.objective + share * model.penalty / 2 * squares)
