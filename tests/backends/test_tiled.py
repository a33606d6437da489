import pytest
import torch

from regard.backends import tiled
from regard.training.memory import PeakMemory
from tests.harness import equal, layer_of, on, with_gradients

SPECS = [
    "sparsemax + sliding-window(6)",
    "talking-heads + alibi",
    "top-k(4) + longformer(5, 2)",
    "stick-breaking",
    "bahdanau + t5-bias",
    "shaw(3, values=true) + dilated(4, 2)",
    "forgetting + learned-sinks + split-kv",
    "deberta(5) + chunked(16)",
    "transformer-xl + causal",
]


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("rows", [1, 7])
def test_any_block_size_equals_the_reference(monkeypatch, spec, rows):
    for name, value in {"_NUMBERS": 0, "_FEWEST_ROWS": rows, "_MOST_ROWS": rows}.items():
        monkeypatch.setattr(tiled, name, value)
    layer, real = layer_of(spec, dropout=0.3).train(), torch.rand(2, 30) < 0.8
    options = {"key_mask": real, "segments": (torch.arange(30) > torch.tensor([[4], [20]])).long()}
    x, runs = [torch.randn(2, 30, 16), torch.randn(2, 1, 30, 30)], []
    for backend in ("tiled", "reference"):
        with on(backend), torch.random.fork_rng():
            runs.append(with_gradients(lambda x, bias: layer(x, bias=bias, **options), *x))
    equal(*runs)


@pytest.mark.pitfall("M12")
@pytest.mark.parametrize("spec", ["entmax", "top-k", "talking-heads", "stick-breaking"])
def test_training_takes_far_less_than_one_matrix_of_scores(monkeypatch, spec):
    monkeypatch.setattr(tiled, "_NUMBERS", 2**15)
    layer, x = layer_of(spec, heads=1), torch.randn(1, 1500, 16)
    with PeakMemory() as memory:
        with_gradients(layer, x)
    assert memory.peak < 1500 * 1500 * 4 / 2


def test_a_window_bounds_the_keys_of_each_block(monkeypatch):
    widths, run = [], tiled.reference.run

    def watched(call, tile):
        widths.append(tile.keys.stop - tile.keys.start)
        return run(call, tile)

    monkeypatch.setattr(tiled.reference, "run", watched)
    layer_of("sparsemax + sliding-window(8)")(torch.randn(1, 3000, 16))
    assert len(widths) > 1 and max(widths) <= 256 + 2 * 7
