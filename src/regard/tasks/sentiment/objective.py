"""Adversarial training: Miyato, Dai and Goodfellow (2017), section 3, arXiv:1605.07725."""

from dataclasses import replace
from typing import final

import torch
from torch import Tensor, nn

from regard.core.host import moved
from regard.models.text.classifier import Classifier
from regard.tasks.supervised.examples import Batch, Dataset
from regard.tasks.supervised.objective import Objective
from regard.tasks.supervised.terms import Terms
from regard.training.loss import Loss


@final
class Adversarial(Objective):
    """Learns from each text with its tokens' vectors moved in the direction that hurts most.

    The move is `size` times as long as the vectors, so a model cannot outgrow it. It then cannot
    know a text by one rare word.
    """

    def __init__(self, dataset: Dataset, terms: Terms, size: float) -> None:
        super().__init__(dataset, terms)
        self.size = size

    def loss(self, model: nn.Module, batch: Batch) -> Loss:
        assert isinstance(model, Classifier)
        if not model.training:
            return super().loss(model, batch)
        seen: list[Tensor] = []
        with model.vectors.register_forward_hook(lambda *call: seen.append(call[-1])):
            clean = super().loss(model, batch)
        if not seen:  # A bag of words has no vectors.
            return clean
        (vectors,), (_, real) = seen, batch.inputs
        (slope,) = torch.autograd.grad(clean.objective, vectors)
        length = _length(vectors.detach() * moved(real, vectors.device)[..., None])
        move = slope * (self.size * length / _length(slope).clamp(min=1e-12))
        with model.vectors.register_forward_hook(lambda *call: call[-1] + move):
            return replace(clean, objective=super().loss(model, batch).objective)


def _length(texts: Tensor) -> Tensor:
    return torch.linalg.vector_norm(texts, dim=(1, 2), keepdim=True)
