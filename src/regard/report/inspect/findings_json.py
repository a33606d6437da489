"""What `inspect` finds, as JSON for scripts."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
from torch import Tensor

from regard.report.inspect.findings import Findings, Map, Reading

FORMAT = 1
_DECIMALS = 6


def as_json(findings: Findings) -> str:
    data = {
        "format": FORMAT,
        "model": findings.model,
        "notices": findings.notices,
        "inputs": [_reading(reading) for reading in findings.readings],
        "embeddings": [asdict(token) for token in findings.embeddings],
    }
    # Each map becomes lists only as it is written: all at once would take gigabytes.
    return json.dumps(data, default=_lists, ensure_ascii=False, separators=(",", ":")) + "\n"


def _reading(reading: Reading) -> dict[str, Any]:
    tokens = {
        name: {key: value for key, value in vars(own).items() if key != "states"}
        for name, own in reading.tokens.items()
    }
    maps = [_map(layer) for layer in reading.maps]
    found = {"text": reading.text, "result": reading.result, "tokens": tokens, "maps": maps}
    return found | ({"decision": vars(reading.decision)} if reading.decision else {})


def _map(layer: Map) -> dict[str, Any]:
    keys = "name", "site", "spec", "queries", "keys", "implied", "weights"
    return {"layer": layer.depth + 1, **{key: getattr(layer, key) for key in keys}}


def _lists(weights: Tensor) -> Any:
    """JSON has no NaN, so the weights of a model that has diverged are null."""
    rounded = weights.double().numpy().round(_DECIMALS)
    finite = np.isfinite(rounded)
    return (rounded if finite.all() else np.where(finite, rounded, np.array(None))).tolist()
