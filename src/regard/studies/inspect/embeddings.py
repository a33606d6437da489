"""The inputs' tokens among their nearest neighbours in a model's table, on a plane."""

from collections.abc import Iterable

import torch
from torch import Tensor

from regard.report.inspect.findings import Embedded, Neighbour
from regard.studies.inspect.labels import Names

NEIGHBOURS = 8
_AT_ONCE = 128


def embedding_map(table: Tensor, names: Names, tokens: Iterable[int]) -> list[Embedded]:
    """Each distinct token that is not special, in order of first use."""
    own = [token for token in dict.fromkeys(tokens) if names.is_word(token)]
    if not own or not table.isfinite().all():
        return []
    table = table.detach().float().cpu()
    lengths = table.norm(dim=1).clamp(min=1e-12)
    unusable = torch.tensor([not names.is_word(token) for token in range(len(table))])
    count = min(NEIGHBOURS, len(table) - int(unusable.sum()) - 1)

    cosines: list[list[float]] = []
    nearest: list[list[int]] = []
    for rows in torch.tensor(own).split(_AT_ONCE):
        similar = table[rows] @ table.T / (lengths[rows, None] * lengths)
        similar[:, unusable] = similar[torch.arange(len(rows)), rows] = -torch.inf
        values, indices = similar.topk(count)
        cosines += values.tolist()
        nearest += indices.tolist()

    shown = list(dict.fromkeys([*own, *(token for row in nearest for token in row)]))
    points = _on_plane(table[shown] / lengths[shown, None]).tolist()
    at = {token: (x, y) for token, (x, y) in zip(shown, points, strict=True)}
    label = {token: names.tokens([token]).labels[0] for token in shown}
    return [
        Embedded(
            label[token],
            at[token],
            [Neighbour(label[n], cosine, at[n]) for n, cosine in zip(others, similar, strict=True)],
        )
        for token, others, similar in zip(own, nearest, cosines, strict=True)
    ]


def _on_plane(x: Tensor) -> Tensor:
    """The first two principal components, each signed so that its farthest point is positive."""
    x = x - x.mean(0)
    points = x @ torch.linalg.eigh(x.T @ x).eigenvectors[:, -2:].flip(1)
    return points * points.gather(0, points.abs().argmax(0, keepdim=True)).sign()
