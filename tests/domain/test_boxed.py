"""What the three patterns on a grid share."""

import pytest
import torch

import regard
from regard.backends.dispatch import watch_calls
from regard.backends.native import launch, lowering
from regard.training.memory import PeakMemory
from tests.harness import equal, layer_of, on, qkv, with_gradients

each_pattern = pytest.mark.parametrize("name", ["swin", "neighbourhood", "axial"])


def tiles(spec, tokens):
    with watch_calls() as calls, on("native"), torch.no_grad():
        layer_of(spec, 8, 1)(torch.randn(1, tokens, 8))
    return launch.forward(launch.Inputs(*lowering.inputs_of(*calls)))[2]


@pytest.mark.pitfall("M12")
@each_pattern
def test_the_kernel_skips_most_tiles(name):
    assert tiles(name, 64**2) < tiles("full", 64**2) / 6


@pytest.mark.pitfall("M12")
@each_pattern
def test_memory_for_training_is_linear_in_the_cells(name):
    layer, peaks = layer_of(name), []
    for side in (21, 42):
        with PeakMemory() as memory:
            with_gradients(layer, torch.randn(1, side**2, 16))
        peaks.append(memory.peak)
    assert peaks[1] < 4.4 * peaks[0]


@each_pattern
def test_rope_nd_turns_by_the_patterns_grid(name):
    layer, x = layer_of(f"{name}(grid=[8, 9]) + rope-nd", depth=1), torch.randn(2, 72, 16)
    cells = torch.cartesian_prod(torch.arange(8), torch.arange(9))[None]
    equal(layer(x), layer(x, positions=cells))
    assert not torch.allclose(layer(x), layer(x, positions=cells.flip(2)), atol=1e-3)


@each_pattern
def test_a_mask_hides_cells_and_leaves_the_grid_as_it_is(name):
    layer, x = layer_of(name), torch.randn(2, 100, 16)
    shown = torch.rand(100) < 0.7
    with regard.record(layer) as maps:
        layer(x)
        kept = maps[""] * shown
        layer(x, mask=shown)
    equal(maps[""], (kept / kept.sum(-1, keepdim=True)).nan_to_num())


@pytest.mark.parametrize(
    ("spec", "tokens", "real", "message"),
    [
        ("swin", 50, None, "50 tokens do not fill"),
        ("axial([3, 4])", 16, None, "12 tokens, but a sequence has 16"),
        ("neighbourhood", 16, 15, "15 tokens do not fill"),
        ("neighbourhood(grid=[4, 4])", 16, 9, "mask= rather than key_mask="),
    ],
)
def test_a_sequence_that_does_not_fill_the_grid_is_refused(spec, tokens, real, message):
    key_mask = real and torch.arange(tokens) < torch.tensor([[tokens], [real]])
    with pytest.raises(regard.RegardError, match=message):
        layer_of(spec)(torch.randn(2, tokens, 16), key_mask=key_mask)


def test_fewer_queries_than_keys_are_refused():
    with pytest.raises(regard.RegardError, match="4 queries and 9 keys"):
        regard.attend(*qkv(4, 9), "axial")


@pytest.mark.pitfall("D10")
def test_it_compiles_whole_for_one_square_after_another():
    torch.compiler.reset()
    layer = layer_of("swin")
    compiled = torch.compile(layer, fullgraph=True, backend="eager")
    for x in (torch.randn(2, 64, 16), torch.randn(2, 81, 16)):
        equal(with_gradients(compiled, x), with_gradients(layer, x))


def test_a_layout_kept_under_inference_mode_serves_training():
    layer, x = layer_of("swin(5)"), torch.randn(1, 121, 16)
    with torch.inference_mode():
        expected = layer(x)
    equal(with_gradients(layer, x)[0], expected)
