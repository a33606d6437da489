"""What the translators that are written with other libraries share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from regard.tasks.translation.objective import Batch
from regard.training.recipe import Recipe

Named = Mapping[str, Tensor]


class Twin(nn.Module, ABC):
    """One of regard's translators, as a user of PyTorch would write it for speed."""

    def __init__(self, vocabulary: int, dim: int, dropout: float) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.empty(vocabulary, dim))
        self.dropout, self.gain = nn.Dropout(dropout), dim**0.5

    @abstractmethod
    def forward(self, source: Tensor, mask: Tensor, target: Tensor) -> Tensor:
        """The features that predict each next token, [batch, time, dim]."""

    @abstractmethod
    def renamed(self, ours: Named) -> Named:
        """Its own weights, or their gradients, made from regard's."""

    def embed(self, tokens: Tensor) -> Tensor:
        return nn.functional.embedding(tokens, self.table) * self.gain

    def loss(self, batch: Batch, smoothing: float) -> Tensor:
        """The mean. Padding gets no logits."""
        features = self(batch.source, batch.source_mask, batch.target[:, :-1])
        real = batch.target_mask[:, 1:]
        rows = features.flatten(0, 1).index_select(0, real.flatten().nonzero().squeeze(1))
        logits = nn.functional.linear(rows, self.table)
        labels = batch.target[:, 1:][real]
        return nn.functional.cross_entropy(logits, labels, label_smoothing=smoothing)


class Loop:
    """The body of a plain training loop."""

    def __init__(self, twin: Twin, optimizer: torch.optim.Optimizer, recipe: Recipe) -> None:
        self.twin, self.optimizer, self.recipe = twin, optimizer, recipe
        self.weights = list(twin.parameters())

    def step(self, number: int, batch: Batch, smoothing: float) -> float:
        self.optimizer.zero_grad()
        loss = self.twin.loss(batch, smoothing)
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self.weights, self.recipe.clip, foreach=True)
        for group in self.optimizer.param_groups:
            group["lr"] = self.recipe.rate(number, 0.0)
        self.optimizer.step()
        return loss.item()
