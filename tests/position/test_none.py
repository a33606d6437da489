import torch

from tests.harness import equal, layer_of


def test_only_unmasked_attention_is_permutation_equivariant():
    x, order = torch.randn(2, 9, 16), torch.randperm(9)
    full, causal = layer_of("none"), layer_of("none", causal=True)
    equal(full(x[:, order]), full(x)[:, order])
    assert not torch.allclose(causal(x[:, order]), causal(x)[:, order], atol=0.01)
