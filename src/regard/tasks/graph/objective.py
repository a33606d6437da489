"""The loss of the training nodes' labels, an L2 penalty, and a term for the other nodes."""

from dataclasses import replace
from typing import final

import torch
from torch import Tensor, nn

from regard.core.edges import Edges
from regard.core.host import device_of, moved
from regard.models.graphs.network import GraphNetwork
from regard.tasks.graph.encoded import NodeExamples
from regard.tasks.supervised.examples import Batch, Dataset
from regard.tasks.supervised.objective import Objective
from regard.tasks.supervised.terms import Terms
from regard.training.loss import Loss

_TEMPERATURE = 0.25


@final
class NodeObjective(Objective):
    """The penalty passes through Adam, as in the GAT paper, which the trainer's decay does not.

    The consistency term is the squared distance from each node's probabilities under dropout to a
    sharper form of those without it, after Feng et al. (2020), "Graph Random Neural Networks". Its
    weight falls with the share of the nodes whose labels are trained on.
    """

    def __init__(self, dataset: Dataset, terms: Terms) -> None:
        super().__init__(dataset, terms)
        self._graphs: dict[tuple[Edges, torch.device], tuple[Tensor, Edges]] = {}

    def loss(self, model: nn.Module, batch: Batch) -> Loss:
        (features, edges, nodes), device = batch.inputs, device_of(model)
        if (edges, device) not in self._graphs:  # Every batch holds the whole graph.
            self._graphs[edges, device] = features.to(device), edges.to(device)
        features, edges = self._graphs[edges, device]
        if not model.training:
            return super().loss(model, Batch((features, edges, nodes), batch.targets))
        assert isinstance(model, GraphNetwork)
        logits, taught = model(features, edges).float(), len(self.dataset.train)
        loss = self.compare(logits[moved(nodes, device)], batch.targets)

        squares = torch.stack([weight.square().sum() for weight in model.parameters()]).sum()
        added = model.penalty / 2 * squares / taught
        if weight := model.consistency * (1 - taught / len(logits)):
            with torch.no_grad():
                guesses = self._sharpened(model.eval()(features, edges).float())
                model.train()
            added = added + weight * (logits.softmax(1) - guesses).square().sum(1).mean()
        return replace(loss, objective=loss.objective + loss.count * added)

    def _sharpened(self, logits: Tensor) -> Tensor:
        """Classes first get their shares of the training labels, or one would swallow the rest."""
        train, log_p = self.dataset.train, logits.log_softmax(1)
        assert isinstance(train, NodeExamples)
        counts = moved(train.targets.bincount(minlength=log_p.shape[1]), log_p.device)
        return ((log_p - log_p.logsumexp(0) + counts.log()) / _TEMPERATURE).softmax(1)
