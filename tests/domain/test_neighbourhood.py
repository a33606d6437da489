import pytest
import torch
from attn_gym.masks import generate_natten

import regard
from tests.grids import equals_masked, pairs
from tests.harness import each_kernel, equal, layer_of, on, qkv
from tests.oracles import seen


@each_kernel
@pytest.mark.parametrize(("side", "kernel"), [(5, 3), (11, 7), (9, 1)])
def test_it_equals_dense_attention_under_attention_gyms_mask(backend, side, kernel):
    cells = torch.arange(side**2)
    mask = generate_natten(side, side, kernel, kernel)(0, 0, cells[:, None], cells)
    with on(backend):
        equals_masked(layer_of(f"neighbourhood({kernel})"), mask)


@pytest.mark.parametrize("grid", [(4, 6), (2, 9), (9, 2), (4, 5, 4), (5, 2, 3), (2, 4, 1)], ids=str)
def test_the_window_slides_inward_at_each_border(grid):
    def near(query, key):
        starts = [max(min(i - 1, side - 3), 0) for i, side in zip(query, grid, strict=True)]
        return all(start <= j < start + 3 for start, j in zip(starts, key, strict=True))

    mask = pairs(grid, near)
    assert torch.equal(seen(f"neighbourhood(3, {list(grid)})", len(mask)), mask)


def test_a_kernel_as_long_as_the_side_is_full_attention():
    q, k, v = qkv(49)
    equal(regard.attend(q, k, v, "neighbourhood"), regard.attend(q, k, v))


def test_an_even_kernel_is_refused():
    with pytest.raises(regard.RegardError, match="must be odd"):
        regard.parts.Neighbourhood(4)
