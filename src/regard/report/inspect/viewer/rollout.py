"""Attention rollout: Abnar and Zuidema (2020), "Quantifying Attention Flow in Transformers"."""

import torch
from torch import Tensor

from regard.report.inspect.findings import Map


def obstacle(layers: list[Map]) -> str | None:
    """Why rollout has no meaning for these layers of one site, if it has none."""
    if any(layer.site == "cross" for layer in layers):
        return (
            "Cross-attention reads the same source in every layer, not the layer below, "
            "so its maps cannot be chained."
        )
    if any(layer.queries != layer.keys for layer in layers):
        return "Here learned vectors read another sequence once, so there is nothing to chain."
    if any(layer.implied for layer in layers):
        return (
            "Some of these weights are implied by a recurrence or a compression. "
            "They are not shares of a whole, so they cannot be chained."
        )
    if not all(bool((layer.weights >= 0).all()) for layer in layers):
        return (
            "Some of these weights are negative or not numbers. "
            "They are not shares of a whole, so they cannot be chained."
        )
    if [layer.depth for layer in layers] != list(range(len(layers))):
        return "Some layers mix tokens without a map of their own, so the chain has gaps."
    return None


def rollout(layers: list[Map]) -> Tensor:
    """[layer, token, input token]: heads are averaged, and the residual is an identity added."""
    identity = torch.eye(layers[0].weights.shape[-1])
    flows: list[Tensor] = []
    for layer in layers:
        step = layer.weights.mean(0) + identity
        step = step / step.sum(-1, keepdim=True)
        flows.append(step @ flows[-1] if flows else step)
    return torch.stack(flows)
