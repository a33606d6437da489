"""Findings in the shape that the page's script reads, with their tensors not yet encoded."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.nn.functional import max_pool2d

from regard.errors import RegardError
from regard.report import formats
from regard.report.inspect.findings import Embedded, Findings, Map, Neighbour, Reading, Tokens
from regard.report.inspect.viewer.rollout import obstacle, rollout

Outline = dict[str, Any]

# Past this many tokens, drawing every head in full would keep the first view waiting.
_PREVIEWS_PAST, _PREVIEW_SIDE = 128, 64
_QUOTED = 200  # Characters of an input, under a saved figure.


@dataclass(frozen=True)
class Stack:
    matrices: Tensor  # [matrix, row, column]
    kind: str  # A field of `Precision`.


def outline(findings: Findings) -> Outline:
    return {
        "model": formats.printable(findings.model),
        "aligner": findings.aligner,
        "readings": [_reading(reading) for reading in findings.readings],
        "embeddings": [
            _point(token) | {"neighbours": [_point(near) for near in token.neighbours]}
            for token in findings.embeddings
            if all(map(math.isfinite, token.at))
        ],
    }


def stacks(part: object) -> Iterator[Stack]:
    if isinstance(part, Stack):
        yield part
    elif isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from stacks(inner)


def _reading(reading: Reading) -> Outline:
    names = dict.fromkeys(layer.site for layer in reading.maps)
    sites = {name: [layer for layer in reading.maps if layer.site == name] for name in names}
    return {
        "quote": formats.clipped(reading.text, _QUOTED),
        "tokens": {name: _tokens(tokens) for name, tokens in reading.tokens.items()},
        "maps": [_map(layer, sites[layer.site], reading) for layer in reading.maps],
        "rollouts": {name: _rollout(layers) for name, layers in sites.items()},
    }


def _tokens(tokens: Tokens) -> Outline:
    return {
        "labels": [_visible(label) for label in tokens.labels],
        "wordOf": tokens.word_of,
        "words": [_visible(word) for word in tokens.words],
        "special": tokens.special,
        "states": _stack(tokens.states, "vectors"),
    }


def _map(layer: Map, site: list[Map], reading: Reading) -> Outline:
    rows, columns = (len(reading.tokens[name].labels) for name in (layer.queries, layer.keys))
    if layer.weights.shape[1:] != (rows, columns):
        raise RegardError(
            f"{layer.name} has {rows} query labels and {columns} key labels, "
            f"but weights of shape {list(layer.weights.shape)}."
        )
    # Depths name the layers, unless a site has two maps at one depth.
    distinct = len({other.depth for other in site}) == len(site)
    place = layer.depth if distinct else [other is layer for other in site].index(True)
    return {
        "name": formats.printable(layer.name),
        "site": layer.site,
        "number": place + 1,
        "spec": formats.printable(layer.spec),
        "queries": layer.queries,
        "keys": layer.keys,
        "heads": len(layer.weights),
        "implied": layer.implied,
        "weights": Stack(layer.weights, "weights"),
        "scores": _stack(layer.scores, "scores"),
        "q": _stack(layer.q, "qk"),
        "k": _stack(layer.k, "qk"),
        "v": _stack(layer.v, "vectors"),
        **_previews(layer.weights),
    }


def _previews(weights: Tensor) -> Outline:
    """Each head in small, where a pixel is the weight of largest magnitude in a block."""
    longest = max(weights.shape[1:])
    if longest <= _PREVIEWS_PAST or not weights.numel():
        return {}
    block = math.ceil(longest / _PREVIEW_SIDE)
    _, at = max_pool2d(weights.abs(), block, ceil_mode=True, return_indices=True)
    largest = weights.flatten(1).gather(1, at.flatten(1)).view_as(at)
    return {"previews": Stack(largest, "previews"), "block": block}


def _rollout(layers: list[Map]) -> Outline:
    reason = obstacle(layers)
    return {"obstacle": reason} if reason else {"flows": Stack(rollout(layers), "rollout")}


def _stack(matrices: Tensor | None, kind: str) -> Stack | None:
    return None if matrices is None else Stack(matrices, kind)


def _point(token: Embedded | Neighbour) -> Outline:
    point: Outline = {"label": _visible(token.label), "at": [float(f"{x:.6g}") for x in token.at]}
    if isinstance(token, Neighbour):
        point["similarity"] = round(token.similarity, 6)
    return point


def _visible(label: str) -> str:
    return formats.visible(label) or "∅"
