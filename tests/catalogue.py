"""Every entry of the catalogue as a small layer, at sizes that really prune."""

import pytest
import torch

import regard
from regard.catalog.specs import as_spec
from tests.harness import LAYER_NAMES, layer_of

SMALL = {
    "bigbird": "bigbird(2, 1)",
    "chunked": "chunked(6)",
    "deberta": "deberta(5)",
    "deepseek-sparse": "deepseek-sparse(4)",
    "dilated": "dilated(3, 2)",
    "grouped-query": "grouped-query(2)",
    "h2o": "h2o(8)",
    "local-m": "local-m(2)",
    "local-p": "local-p(3)",
    "location-sensitive": "location-sensitive(4, 5)",
    "longformer": "longformer(4, 2)",
    "lsh": "lsh(3, 4)",
    "moba": "moba(3, 2)",
    "native-sparse": "native-sparse(2, 4, 5)",
    "paged": "paged(4)",
    "prefix-lm": "prefix-lm(1)",
    "quantized-kv": "quantized-kv(8, 2)",
    "shaw": "shaw(3)",
    "sigmoid": "sigmoid(4)",
    "sliding-window": "sliding-window(4)",
    "soft-cap": "soft-cap(2)",
    "streaming-llm": "streaming-llm(4, 2)",
    "t5-bias": "t5-bias(8, 12)",
    "top-k": "top-k(4)",
}
ENTRIES = {entry.name: entry for entry in regard.mechanisms() if entry.name in LAYER_NAMES}
DIM, HEADS = 32, 4

each_entry = pytest.mark.parametrize("name", ENTRIES)
each_cached_entry = pytest.mark.parametrize("name", [n for n, e in ENTRIES.items() if e.cached])


def small(name):
    return SMALL.get(name, name)


class Subject:
    """An entry's layer, causal if it can be, called on x and on the source of its keys."""

    def __init__(self, name, more="", **options):
        self.cross = as_spec(name).parts[0].uses == "cross"
        spec = f"{small(name)} + {more}" if more else small(name)
        self.layer = layer_of(spec, DIM, HEADS, causal=ENTRIES[name].causal, **options)

    def __call__(self, x, source=None, **options):
        torch.manual_seed(1)  # For dropout.
        return self.layer(x, (x if source is None else source) if self.cross else None, **options)


def tokens(time, batch=2):
    return torch.randn(batch, time, DIM) / 3
