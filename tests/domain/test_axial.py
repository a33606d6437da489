import math

import pytest
import torch
from axial_attention import AxialAttention

import regard
from tests.grids import pairs
from tests.harness import equal, layer_of, on
from tests.oracles import seen, with_weights


@pytest.mark.parametrize("grid", [(4, 6), (9, 10), (3, 5, 6)], ids=str)
def test_a_layer_for_each_axis_equals_the_axial_attention_package(grid):
    layers = [layer_of(f"axial({list(grid)})", depth=n, bias=False) for n in range(len(grid))]
    weights = {}
    for n, p in enumerate(layer.projections for layer in layers):
        own = {"to_q.weight": p.query.weight, "to_out.weight": p.output.weight}
        own["to_kv.weight"] = torch.cat([p.key.weight, p.value.weight])
        own["to_out.bias"] = torch.zeros(16)
        weights |= {f"axial_attentions.{n}.fn.{name}": weight for name, weight in own.items()}
    oracle = with_weights(AxialAttention(16, len(grid), heads=2, sum_axial_out=False), weights)
    stack, x = torch.nn.Sequential(*layers), torch.randn(2, math.prod(grid), 16) / 2
    leaves, dout = [x.requires_grad_(), *stack.parameters()], torch.randn_like(x) / 10

    with on("native"):
        found, expected = stack(x), oracle(x.unflatten(1, grid)).flatten(1, -2)

    equal(found, expected)
    equal(torch.autograd.grad(found, leaves, dout), torch.autograd.grad(expected, leaves, dout))


def test_columns_come_first_and_along_names_an_axis():
    assert torch.equal(seen("axial([3, 4])", 12), pairs((3, 4), lambda i, j: i[1] == j[1]))
    assert torch.equal(seen("axial([3, 4], 1)", 12), pairs((3, 4), lambda i, j: i[0] == j[0]))


def test_an_axis_that_the_grid_lacks_is_refused():
    with pytest.raises(regard.RegardError, match="has 2 axes"):
        layer_of("axial(along=2)")
