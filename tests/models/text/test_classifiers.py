import pytest
import torch

from regard import RegardError
from regard.data.batches import padded
from regard.layers.attention import Attention
from regard.models.architecture import Scale
from regard.models.names import count_parameters, match_parameters, resolve

SCALE = Scale(dim=16, layers=2, outputs=3)
BLIND = ["bag-of-words", "encoder(layers=0)", "encoder:parameter-free", "encoder:none"]
ORDERED = [
    *("bag-of-words(bigrams=true)", "gru", "conv", "encoder", "encoder(pooling=first):learned"),
    *("encoder:set-pooling(2) + alibi", "encoder:perceiver(4)", "encoder:sliding-window(3)"),
    *("encoder:linear + sinusoidal", "encoder(hidden=0):bahdanau + sinusoidal"),
]
ROWS = [[5, 9, 5, 7, 3, 8], [4], [6, 2, 9]]


def build(name):
    network = resolve(name, SCALE, "sentiment").build(10).eval()
    for weight in network.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    return network


@pytest.mark.parametrize("name", BLIND + ORDERED)
def test_padding_changes_nothing_and_every_weight_learns(name):
    network = build(name)
    together = network(*padded(ROWS, 0))
    alone = torch.cat([network(torch.tensor([row])) for row in ROWS])
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-4)
    assert together.shape == (3, 3)
    together.square().sum().backward()
    assert all(weight.grad is not None for weight in network.parameters())


@pytest.mark.parametrize("name", BLIND + ORDERED)
def test_only_some_models_see_the_order_of_words(name):
    logits = build(name)(torch.tensor([ROWS[0], sorted(ROWS[0])]))
    assert torch.allclose(*logits, atol=1e-5) == (name in BLIND)


@pytest.mark.parametrize("name", BLIND + ORDERED)
def test_a_resolved_name_rebuilds_the_model_alone(name):
    settings = resolve(name, SCALE, "sentiment").sized()
    assert resolve(str(settings), task="sentiment") == settings


def test_parameter_free_attention_adds_nothing_to_mean_pooling_but_itself():
    network, tokens = build("encoder:parameter-free"), torch.tensor(ROWS[0])
    assert sum(weight.numel() for weight in network.parameters()) == 10 * 16 + 17 * 3
    x = network.table[tokens] * 4
    expected = network.classify(((x @ x.T).softmax(1) @ x).mean(0))
    torch.testing.assert_close(network(tokens[None])[0], expected, atol=1e-4, rtol=1e-4)
    assert not any(isinstance(m, Attention) for m in build("encoder(layers=0)").modules())


def test_a_bag_counts_each_word_once():
    bag = build("bag-of-words")
    torch.testing.assert_close(
        bag(torch.tensor([[5, 9, 5]]))[0], bag.table[[5, 9]].sum(0) + bag.bias
    )


@pytest.mark.parametrize("name", ["encoder", "encoder:parameter-free", "gru", "conv"])
def test_a_model_can_be_matched_to_a_size(name):
    matched = match_parameters(resolve(name, SCALE, "sentiment"), 1000, 200_000)
    assert count_parameters(matched, 1000) == pytest.approx(200_000, rel=0.1)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("encoder:kimi-delta", "not causal"),
        ("encoder:swin", "cells of a grid"),
        ("encoder:cbam", "reads tokens"),
        ("encoder(layers=0):rope", "no place"),
        ("encoder(pooling=mean):set-pooling", "both pool"),
        ("encoder(labels=2)", "the data have 3"),
        ("gru:bahdanau", "Try encoder:bahdanau"),
    ],
)
def test_what_cannot_be_built_gets_the_reason(name, reason):
    with pytest.raises(RegardError, match=reason):
        resolve(name, SCALE, "sentiment")
