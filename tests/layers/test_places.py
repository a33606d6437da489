import pytest
import torch

from regard import RegardError
from tests.harness import equal, layer_of


@pytest.mark.parametrize("spec", ["rope + sliding-window(4)", "alibi", "t5-bias + longformer(3)"])
def test_given_positions_let_cross_attention_use_relative_parts(spec):
    layer, x, at = layer_of(spec), torch.randn(2, 20, 16), torch.arange(20)[None]
    crossed = layer(x[:, 5:9], x, positions=at[:, 5:9], context_positions=at)
    equal(crossed, layer(x)[:, 5:9])


def test_given_positions_may_skip_as_padding_does_not():
    layer, x = layer_of("rope + sliding-window(6)", causal=True), torch.randn(1, 20, 16)
    kept = torch.rand(20) < 0.6
    expected = layer(x, mask=kept)[:, kept]
    at, cache = torch.arange(20)[None, kept], layer.new_cache()
    equal(layer(x[:, kept], positions=at), expected)
    pieces = zip(x[:, kept].split(3, 1), at.split(3, 1), strict=True)
    equal(torch.cat([layer(x, positions=p, cache=cache) for x, p in pieces], 1), expected)


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("rope", {"positions": torch.tensor([[0, 2, 1]])}, "never fall"),
        ("rope", {"positions": torch.tensor([[-1, 0, 1]])}, "0 or more"),
        ("rope", {"positions": torch.zeros(1, 3)}, "whole numbers"),
        ("rope", {"positions": torch.arange(3)}, r"\[batch, time\]"),
        ("none", {"positions": torch.arange(3)[None]}, "reads no positions"),
        ("rope", {"positions": torch.arange(3)[None], "context": torch.ones(2, 4, 16)}, "together"),
        ("rope", {"context_positions": torch.arange(3)[None]}, "context="),
    ],
)
def test_positions_that_cannot_be_used_are_refused(spec, options, message):
    with pytest.raises(RegardError, match=message):
        layer_of(spec)(torch.randn(2, 3, 16), **options)
