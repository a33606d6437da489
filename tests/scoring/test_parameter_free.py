import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa

from tests.harness import each_backend, equal, layer_of, on, weights_of, with_gradients


@each_backend
def test_it_equals_pytorch_with_one_head_and_no_scale(backend):
    layer, x = layer_of("parameter-free", heads=4), torch.randn(2, 19, 16) / 2
    with on(backend):
        found = with_gradients(layer, x)
    equal(found, with_gradients(lambda x: sdpa(x, x, x, scale=1.0), x))
    assert not list(layer.parameters())


def test_weights_are_not_symmetric_and_a_longer_vector_outweighs_the_diagonal():
    weights = weights_of(layer_of("parameter-free", 1, 1), torch.tensor([[[1.0], [2.0]]]))
    equal(weights[0, 0], torch.tensor([[0.2689, 0.7311], [0.1192, 0.8808]]))
