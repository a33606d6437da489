"""Cross-entropy with an L2 penalty."""

from dataclasses import replace
from typing import final

import torch
from torch import Tensor, nn

from regard.core.edges import Edges
from regard.core.host import device_of
from regard.models.graphs.network import GraphNetwork
from regard.tasks.supervised.examples import Batch, Dataset
from regard.tasks.supervised.objective import Objective
from regard.tasks.supervised.terms import Terms
from regard.training.loss import Loss


@final
class Penalised(Objective):
    """The penalty passes through Adam, as in the papers, which the trainer's decay does not.

    Adam then takes to zero the weights of a word that no training node has.
    """

    def __init__(self, dataset: Dataset, terms: Terms) -> None:
        super().__init__(dataset, terms)
        self._moved: dict[tuple[Edges, torch.device], tuple[Tensor, Edges]] = {}

    def loss(self, model: nn.Module, batch: Batch) -> Loss:
        assert isinstance(model, GraphNetwork)
        (features, edges, nodes), device = batch.inputs, device_of(model)
        if (edges, device) not in self._moved:  # Every batch holds the whole graph.
            self._moved[edges, device] = features.to(device), edges.to(device)
        loss = super().loss(model, Batch((*self._moved[edges, device], nodes), batch.targets))
        if not model.training:
            return loss
        squares = torch.stack([weight.square().sum() for weight in model.parameters()]).sum()
        share = loss.count / len(self.dataset.train)
        return replace(loss, objective=loss.objective + share * model.penalty / 2 * squares)
