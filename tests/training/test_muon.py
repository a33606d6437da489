import pytest
import torch
from torch import nn

from regard.training.muon import Muon, orthogonalise
from regard.training.optimizers import optimizers
from regard.training.recipe import Recipe
from tests.harness import equal
from tests.workbench import network_of


@pytest.mark.parametrize("shape", [(8, 24), (24, 8), (1, 5)], ids=str)
def test_singular_values_move_near_1_and_their_vectors_stay(shape):
    matrices = torch.randn(3, *shape) * torch.tensor([1e-4, 1, 1e4])[:, None, None]
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    middle = left.mT @ orthogonalise(matrices) @ right.mT
    values = middle.diagonal(dim1=1, dim2=2)
    equal(middle, torch.diag_embed(values))
    assert values.min() > 0.6 and values.max() < 1.25


def test_it_follows_pytorchs_own_within_the_rounding_of_bfloat16():
    start = [torch.randn(shape) for shape in ((8, 24), (8, 24), (24, 8))]
    ours, theirs = ([nn.Parameter(x.clone()) for x in start] for _ in range(2))
    pair = [
        Muon(ours, 0.01, 0.1),
        torch.optim.Muon(theirs, 0.01, 0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(4):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        for optimizer in pair:
            optimizer.step()
    for a, b, x in zip(ours, theirs, start, strict=True):
        assert (a - b).norm() < 0.03 * (b - x).norm()


def test_a_gradient_of_zero_or_none_moves_nothing():
    weights = [nn.Parameter(torch.ones(4, 3, 2)) for _ in range(2)]
    weights[0].grad = torch.zeros(4, 3, 2)
    Muon(weights, 0.1, 0.0).step()
    assert all((weight == 1).all() for weight in weights)


@pytest.mark.parametrize("name", ["muon", "adamw"])
def test_each_weight_has_one_optimizer_and_tables_keep_adamw(name):
    model = network_of("transformer:learned + t5-bias")
    recipe = Recipe(1, None, 0, 0.1, 0, 0.0, 1.0, 1, 1, None, "float32", name)
    adamw, *muon = (
        [weight for group in optimizer.param_groups for weight in group["params"]]
        for optimizer in optimizers(model, recipe)
    )
    linear = {layer.weight for layer in model.modules() if isinstance(layer, nn.Linear)}
    assert [set(weights) for weights in muon] == ([linear] if name == "muon" else [])
    assert len(adamw) + sum(map(len, muon)) == len(list(model.parameters()))
