from types import SimpleNamespace

import torch
from torch.nn.functional import pad
from torch.nn.functional import scaled_dot_product_attention as sdpa
from transformers.models.gpt_oss.modeling_gpt_oss import eager_attention_forward

from tests.harness import equal, layer_of
from tests.oracles import fla, future, layer_equals, merged, projected


def test_it_equals_gpt_oss():
    layer = layer_of("learned-sinks + grouped-query(2)", 32, 4, causal=True)
    sinks = layer.stages["learned-sinks"].sinks
    module = SimpleNamespace(num_key_value_groups=2, sinks=sinks, training=False)

    def expected(x):
        out, _ = eager_attention_forward(module, *projected(layer, x), future(70), 8**-0.5)
        return merged(layer, out.transpose(1, 2))

    layer_equals(layer, expected)


def test_with_a_window_it_equals_fla():
    layer = layer_of("learned-sinks + sliding-window(5)", causal=True)

    def expected(x):
        q, k, v = (t.transpose(1, 2) for t in projected(layer, x))
        sinks = layer.stages["learned-sinks"].sinks
        out, _ = fla("attn").naive_parallel_attn(q, k, v, window_size=5, sink_bias=sinks)
        return merged(layer, out.transpose(1, 2))

    layer_equals(layer, expected)


@torch.no_grad()
def test_a_sink_of_minus_infinity_is_none_and_one_of_0_is_a_zero_key():
    layer, x = layer_of("learned-sinks"), torch.randn(2, 9, 16)
    q, k, v = projected(layer, x)
    layer.stages["learned-sinks"].sinks.fill_(-torch.inf)
    equal(layer(x), merged(layer, sdpa(q, k, v)))
    layer.stages["learned-sinks"].sinks.zero_()
    equal(layer(x), merged(layer, sdpa(q, pad(k, (0, 0, 0, 1)), pad(v, (0, 0, 0, 1)))))
