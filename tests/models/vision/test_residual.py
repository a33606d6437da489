import pytest
import torch

from regard.training.precision import products_in
from tests.pictures import untrained


@pytest.mark.parametrize("shape", [(3, 6, 24, 24), (3, 16, 4)], ids=["clip", "narrow picture"])
def test_maps_narrower_than_a_kernel_get_their_gradients_in_bfloat16(shape):
    network, pixels = untrained("cnn(dim=48)", shape).network.train(), torch.randn(8, *shape)

    def gradients(precision):
        with products_in(precision):
            loss = network(pixels).float()[:, 0].square().sum()
        return torch.cat([g.flatten() for g in torch.autograd.grad(loss, [*network.parameters()])])

    exact = gradients("float32")
    assert (gradients("bfloat16") - exact).norm() < 0.05 * exact.norm()
