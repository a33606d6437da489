import pytest
import torch

from regard import RegardError
from regard.nn import NonLocal
from tests.harness import on, randomised
from tests.modules import batch_norm, module_equals, with_statistics


@pytest.mark.parametrize("space", [(3, 5), (2, 3, 4)], ids=str)
def test_it_follows_its_formula_on_the_kernel(space):
    module = with_statistics(randomised(NonLocal(12)))
    p = module.attention.projections

    def one(x):
        cells = x.flatten(1).T
        sums = [(p.key(cells) @ p.query(cell)).softmax(0) @ p.value(cells) for cell in cells]
        return x + batch_norm(p.output(torch.stack(sums)), module.norm).T.view_as(x)

    assert p.query.weight.shape == p.value.weight.shape == (6, 12)
    with on("native"):
        module_equals(module, lambda x: torch.stack([*map(one, x)]), torch.randn(2, 12, *space))


@pytest.mark.parametrize("spec", [None, "gat", "linear", "axial([3, 5])"])
def test_a_new_block_is_the_identity(spec):
    x = torch.randn(2, 12, 3, 5)
    assert torch.equal(NonLocal(12, 2, spec=spec)(x), x)


@pytest.mark.parametrize("spec", ["axial", "axial([9, 4])", "rope-nd"])
def test_a_picture_is_not_read_as_another_grid_of_as_many_cells(spec):
    with pytest.raises(RegardError, match="grid of 4 x 9"):
        NonLocal(12, spec=spec)(torch.randn(1, 12, 4, 9))


def test_a_layer_of_another_width_is_refused():
    with pytest.raises(RegardError, match="width of 12 into 5"):
        NonLocal(12, spec="gat(head_dim=5)")
