"""`gru:bahdanau`, as a plain loop in PyTorch."""

import torch
from torch import Tensor, nn

from regard.models.translation.recurrent import RecurrentSettings
from regard.studies.bench.cases.training.twins import Named, Twin


class PlainBahdanau(Twin):
    """Only what depends on the last state is in the loop: the keys are mapped once before it, and
    the output of all steps at once after it.

    The encoder reverses each sentence within its length, which is faster than packing them.
    """

    def __init__(self, s: RecurrentSettings, vocabulary: int) -> None:
        assert s.dim and s.layers == 1 and s.dropout is not None
        super().__init__(vocabulary, dim := s.dim, s.dropout)
        self.rightwards = nn.GRU(dim, dim - dim // 2, batch_first=True)
        self.leftwards = nn.GRU(dim, dim // 2, batch_first=True)
        self.bridge = nn.Linear(dim, dim)
        self.query, self.key = nn.Linear(dim, dim, bias=False), nn.Linear(dim, dim)
        self.vector = nn.Parameter(torch.empty(dim))
        self.cell = nn.GRUCell(2 * dim, dim)
        self.attentional, self.norm = nn.Linear(2 * dim, dim), nn.LayerNorm(dim)

    def forward(self, source: Tensor, mask: Tensor, target: Tensor) -> Tensor:
        states, summary = self._encode(self.dropout(self.embed(source)), mask)
        keys, padding = self.key(states), torch.where(mask, 0.0, -torch.inf)
        z, contexts, outputs = torch.tanh(self.bridge(summary)), [], []
        for word in self.dropout(self.embed(target)).unbind(1):
            scores = torch.tanh(keys + self.query(z)[:, None]) @ self.vector + padding
            contexts.append(torch.bmm(scores.softmax(-1)[:, None], states).squeeze(1))
            z = self.cell(torch.cat([word, contexts[-1]], -1), z)
            outputs.append(z)
        joined = torch.cat([torch.stack(contexts, 1), torch.stack(outputs, 1)], -1)
        return self.dropout(self.norm(torch.tanh(self.attentional(joined))))

    def _encode(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        batch, time = mask.shape
        rows, last = torch.arange(batch), mask.sum(1) - 1
        mirror = ((last[:, None] - torch.arange(time)) % time + rows[:, None] * time).flatten()

        def reverse(x: Tensor) -> Tensor:
            return x.flatten(0, 1).index_select(0, mirror).view(batch, time, -1)

        right, left = self.rightwards(x)[0], reverse(self.leftwards(reverse(x))[0])
        return torch.cat([right, left], -1), torch.cat([right[rows, last], left[:, 0]], -1)

    def renamed(self, ours: Named) -> Named:
        theirs = {
            "query.weight": ours["attention.scorer.query_weight"][0],
            "key.weight": ours["attention.scorer.key_weight"][0],
            "key.bias": ours["attention.scorer.bias"][0, 0],
            "vector": ours["attention.scorer.vector"][0],
        }
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh"):
            theirs[f"cell.{name}"] = ours[f"decoder.layers.0.{name}_l0"]
            for way in ("rightwards", "leftwards"):
                theirs[f"{way}.{name}_l0"] = ours[f"encoder.{way}.0.{name}_l0"]
        return theirs | {name: ours[name] for name in self.state_dict() if name not in theirs}


def bahdanau_flops(s: RecurrentSettings, source: Tensor, target: Tensor) -> float:
    """Of the forward pass's products but the logits, over sentences of these lengths."""
    assert s.dim
    # In squares of the width: the encoder's gates and the keys; the query, gates and output.
    squares = source * (4.5 + 1) + target * (1 + 9 + 2) + 1
    return 2 * float((squares * s.dim**2 + 2 * s.dim * source * target).sum())
