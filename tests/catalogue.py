"""Every entry of the catalogue as a small layer, at sizes that really prune."""

from unittest import mock

import pytest
import torch

import regard
from regard.catalog.assembly import assemble
from regard.catalog.specs import as_spec
from regard.domain.grid import OnGrid
from regard.mixers.recurrent import Recurrent
from tests.harness import LAYER_NAMES, randomised

PREFIX = 3
SMALL = {
    "bigbird": "bigbird(2, 1)",
    "chunked": "chunked(6)",
    "deberta": "deberta(5)",
    "deepseek-sparse": "deepseek-sparse(4)",
    "dilated": "dilated(3, 2)",
    "grouped-query": "grouped-query(2)",
    "h2o": "h2o(8)",
    "linformer": "linformer(5)",
    "local-m": "local-m(2)",
    "local-p": "local-p(3)",
    "location-sensitive": "location-sensitive(4, 5)",
    "longformer": "longformer(4, 2)",
    "lsh": "lsh(3, 4)",
    "moba": "moba(3, 2)",
    "native-sparse": "native-sparse(2, 4, 5)",
    "neighbourhood": "neighbourhood(3)",
    "nystrom": "nystrom(4)",
    "paged": "paged(4)",
    "performer": "performer(24)",
    "prefix-lm": f"prefix-lm({PREFIX})",
    "probsparse": "probsparse(1)",
    "quantized-kv": "quantized-kv(8, 2)",
    "shaw": "shaw(3)",
    "sigmoid": "sigmoid(4)",
    "sliding-window": "sliding-window(4)",
    "soft-cap": "soft-cap(2)",
    "streaming-llm": "streaming-llm(4, 2)",
    "swin": "swin(2)",
    "t5-bias": "t5-bias(8, 12)",
    "top-k": "top-k(4)",
}
ENTRIES = {entry.name: entry for entry in regard.mechanisms() if entry.name in LAYER_NAMES}
# No pair of tokens has a score in these, so they refuse patterns, and masks and biases by pair.
UNPAIRED = {"linformer", "nystrom"}
# A bare layer of these keeps a state. It refuses dropout too, and a mask of any shape.
STATEFUL = {n for n in ENTRIES if isinstance(assemble(as_spec(n)).mixer, Recurrent)}
UNPAIRED |= STATEFUL
ON_GRID = {name for name, entry in ENTRIES.items() if issubclass(entry.part, OnGrid)}
DIM, HEADS = 32, 4

each_entry = pytest.mark.parametrize("name", ENTRIES)
each_cached_entry = pytest.mark.parametrize("name", [n for n, e in ENTRIES.items() if e.cached])


@pytest.fixture(scope="module")
def any_grid():
    """Gives any number of tokens the squarest grid that they fill, so every entry takes them."""

    def shape(part, tokens):
        rows = max([n for n in range(1, tokens + 1) if n * n <= tokens and tokens % n == 0])
        return rows, tokens // rows

    with mock.patch.object(OnGrid, "shape", shape):
        yield


def small(name):
    return SMALL.get(name, name)


class Borrower(regard.Attention):
    """The second layer of a cross-layer stack, which runs the first for its keys and values."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, depth=1, **options)
        assert self.borrows
        self.lender = regard.Attention(*arguments, **options)

    def forward(self, x, context=None, *, cache=None, **options):
        shared, own = regard.Shared(), None if cache is None else self.new_cache()
        self.lender(x, context, cache=cache, shared=shared, **options)
        return super().forward(x, context, cache=own, shared=shared, **options)


def rate(spec, dropout):
    """The dropout, if a layer of the spec has weights to drop."""
    return 0.0 if isinstance(assemble(as_spec(spec)).mixer, Recurrent) else dropout


def working_layer(spec, dim, heads, **options):
    """A randomised layer, at a depth where all of the spec acts."""
    kind = Borrower if "cross-layer" in spec else regard.Attention
    return randomised(kind(spec, dim, heads, **options))


class Subject:
    """An entry's layer, causal if it can be, called on x and on the source of its keys."""

    def __init__(self, name, more="", dim=DIM, **options):
        self.cross = as_spec(name).parts[0].uses == "cross"
        spec = f"{small(name)} + {more}" if more else small(name)
        self.layer = working_layer(spec, dim, HEADS, causal=ENTRIES[name].causal, **options)

    def __call__(self, x, source=None, **options):
        torch.manual_seed(1)  # For dropout.
        return self.layer(x, (x if source is None else source) if self.cross else None, **options)


def tokens(time, batch=2):
    return torch.randn(batch, time, DIM) / 3
