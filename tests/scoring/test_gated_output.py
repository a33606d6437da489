import torch

from tests.harness import layer_of
from tests.oracles import layer_equals, merged, projected


def test_the_gate_comes_from_the_queries_input_and_acts_before_the_output_projection():
    layer, context = layer_of("gated-output"), torch.randn(2, 5, 16)

    def expected(x):
        (q, _, _), (_, k, v) = projected(layer, x), projected(layer, context)
        gate = layer.stages["gated-output"].gate(x).unflatten(-1, (2, 8)).transpose(1, 2)
        return merged(layer, (q @ k.mT / 8**0.5).softmax(-1) @ v * gate.sigmoid())

    layer_equals(layer, expected, context=context)
