import pytest
import torch
from transformers import SwinConfig
from transformers.models.swin.modeling_swin import SwinLayer

import regard
from tests.grids import equals_masked, pairs
from tests.harness import each_kernel, equal, layer_of, on, weights_of
from tests.oracles import eager, layer_equals, tie


@each_kernel
@pytest.mark.parametrize(
    ("grid", "depth", "shift"), [((6, 9), 0, 0), ((6, 9), 1, 1), ((12, 9), 3, 1), ((3, 9), 1, 0)]
)
def test_it_equals_transformers_layer(backend, grid, depth, shift):
    layer = layer_of(f"swin(3, {list(grid)})", depth=depth)
    oracle = SwinLayer(eager(SwinConfig(window_size=3)), 16, grid, 2, shift_size=shift).eval()
    tie(layer, oracle.attention, "q_proj k_proj v_proj o_proj")
    oracle.attention.relative_position_bias.relative_position_bias_table = layer.stages.swin.table
    oracle.layernorm_before = torch.nn.Identity()
    for weight in oracle.mlp.parameters():
        weight.data.zero_()
    with on(backend):
        layer_equals(layer, lambda x: oracle(x, grid, True)[0] - x, grid[0] * grid[1])


@pytest.mark.parametrize(
    ("grid", "shifts"),
    [((7, 10), (2, 2)), ((2, 3), (0, 0)), ((5, 3, 6), (2, 0, 0)), ((2, 5, 7), (0, 2, 2))],
    ids=str,
)
@pytest.mark.parametrize("more", ["", "+ sliding-window(99)"])
def test_it_is_dense_attention_under_its_mask_and_bias(grid, shifts, more):
    """Beside a part that reads positions, the table takes another form."""
    layer = layer_of(f"swin(4, {list(grid)}) {more}", depth=1)

    def together(query, key):
        each = zip(query, key, shifts, strict=True)
        return all((i + 4 - z) // 4 == (j + 4 - z) // 4 for i, j, z in each)

    def row(query, key):
        return int("".join(str((i - j + 3) % 7) for i, j in zip(query, key, strict=True)), 7)

    rows = pairs(grid, row)
    with on("native"):
        equals_masked(layer, pairs(grid, together), lambda: layer.stages.swin.table.T[:, rows])


def test_the_shift_joins_cells_that_the_layer_before_kept_apart():
    x = torch.randn(1, 36, 16)
    even, odd = (weights_of(layer_of("swin(3)", depth=n), x)[0, 0] > 0 for n in (0, 1))
    assert not even[2, 3] and odd[2, 3] and not odd[0, 5]


def test_a_window_that_covers_the_grid_is_full_attention_with_a_bias():
    layer, full, x = layer_of("swin", depth=1), layer_of(None), torch.randn(2, 49, 16)
    layer.stages.swin.table.data.zero_()
    full.projections = layer.projections
    equal(layer(x), full(x))
    assert layer.mechanism.idle_parts(49) == [regard.parts.Swin(7)]
