import pytest
import torch
from transformers import PerceiverConfig
from transformers.models.perceiver.modeling_perceiver import PerceiverLayer

import regard
from regard.nn import Perceiver
from tests.harness import equal, on, randomised
from tests.modules import module_equals


def their_layer(block, input_norm=None):
    """transformers' layer around its PerceiverSelfAttention, made of the block's modules."""
    p, cross = block.attention.projections, input_norm is not None
    layer = PerceiverLayer(PerceiverConfig(), cross, 8, 8, 2, 8, block.attention.context_dim)
    own = layer.attention.self
    own.layernorm1, own.layernorm2 = block.attention_norm, input_norm or own.layernorm2
    own.query, own.key, own.value, layer.attention.output.dense = p.children()
    layer.layernorm = block.feed_forward_norm
    layer.mlp.dense1, _, layer.mlp.dense2 = block.feed_forward
    return layer.eval()


def test_it_equals_transformers_layers():
    module = randomised(Perceiver(8, 2, 5, input_dim=6))
    read, among = their_layer(module.read, module.input_norm), their_layer(*module.blocks)
    real = torch.arange(11) < torch.tensor([[11], [7]])

    def theirs(x):
        hidden = torch.where(real, 0, -torch.inf)[:, None, None]
        return among(*read(module.latents.expand(2, -1, -1), inputs=x, inputs_mask=hidden))[0]

    with on("native"):
        module_equals(module, theirs, torch.randn(2, 11, 6), key_mask=real)


def test_the_order_of_the_input_does_not_show():
    module, x = randomised(Perceiver(8, 2, spec="rope", cross="sparsemax")), torch.randn(2, 11, 8)
    equal(module(x[:, torch.randperm(11)]), module(x))


def test_a_mechanism_that_cannot_read_another_sequence_is_refused():
    with pytest.raises(regard.RegardError, match="rope cannot be used with cross"):
        Perceiver(8, 2, cross="rope")
