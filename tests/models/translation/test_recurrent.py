"""The recurrent models against plain loops over their papers' formulas."""

import pytest
import torch

from regard import RegardError, RegardWarning
from regard.models.names import resolve
from tests.harness import equal
from tests.workbench import network_of, sentences

each_cell = pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])


def step(layer, x, h, c):
    """One step of a cell from its equations. Only an LSTM uses c."""
    a, b = layer.weight_ih_l0 @ x + layer.bias_ih_l0, layer.weight_hh_l0 @ h + layer.bias_hh_l0
    if layer.mode == "LSTM":
        enter, keep, new, show = (a + b).chunk(4)
        c = keep.sigmoid() * c + enter.sigmoid() * new.tanh()
        return show.sigmoid() * c.tanh(), c
    if layer.mode == "GRU":
        reset, keep, _ = (a + b).sigmoid().chunk(3)
        return keep * h + (1 - keep) * (a.chunk(3)[2] + reset * b.chunk(3)[2]).tanh(), c
    return (a + b).tanh(), c


def read(layer, words):
    h = c = torch.zeros(layer.hidden_size)
    states = []
    for word in words:
        h, c = step(layer, word, h, c)
        states.append(h)
    return torch.stack(states)


def score(scorer, spec, z, h):
    if spec == "luong-dot":
        return z @ h
    if spec == "luong-general":
        return z @ (scorer.weight[0] @ h)
    bias = scorer.bias[0, 0] if spec == "bahdanau" else 0
    return scorer.vector[0] @ (scorer.query_weight[0] @ z + scorer.key_weight[0] @ h + bias).tanh()


def by_loop(network, spec, feeding, source, target):
    scale = network.table.shape[1] ** 0.5
    states = network.table[source] * scale
    for layers in zip(network.encoder.rightwards, network.encoder.leftwards, strict=True):
        right, left = read(layers[0], states), read(layers[1], states.flip(0)).flip(0)
        states = torch.cat([right, left], 1)
    summary = torch.cat([right[-1], left[0]])
    stack = [(x, x) for x in network.bridge(summary).tanh().chunk(len(network.decoder.layers))]

    def advance(*inputs):
        x = torch.cat(inputs)
        for n, layer in enumerate(network.decoder.layers):
            stack[n] = step(layer, x, *stack[n])
            x = stack[n][0]
        return x

    def ask(z):
        scores = torch.stack([score(network.attention.scorer, spec, z, h) for h in states])
        return scores.softmax(0) @ states

    outputs = [torch.zeros_like(summary)]
    for word in network.table[target] * scale:
        if spec in (None, "bahdanau"):
            context = ask(stack[-1][0]) if spec else summary
            z = advance(word, context)
        else:
            z = advance(word, outputs[-1]) if feeding else advance(word)
            context = ask(z)
        outputs.append(network.attentional(torch.cat([context, z])).tanh())
    return network.norm(torch.stack(outputs[1:]))


def equals_loop(cell, layers, spec=None, feeding=False):
    settings = f"layers={layers}, dim=7" + ", input_feeding=true" * feeding
    network = network_of(f"{cell}({settings})" + (f":{spec}" if spec else ""))
    (source, mask), (target, _) = sentences(6, 3), sentences(4, 4)
    found, rows = network(source, mask, target), zip(source, mask, target, strict=True)
    expected = torch.stack([by_loop(network, spec, feeding, s[m], t) for s, m, t in rows])
    weights, dout = list(network.parameters()), torch.randn_like(found)
    equal(found, expected)
    equal(*(torch.autograd.grad(x, weights, dout) for x in (found, expected)))


@each_cell
@pytest.mark.parametrize("layers", [1, 2])
def test_without_attention_every_step_gets_one_summary(cell, layers):
    equals_loop(cell, layers)


@each_cell
@pytest.mark.parametrize("layers", [1, 2])
def test_bahdanau_asks_with_the_previous_state_and_feeds_the_step(cell, layers):
    equals_loop(cell, layers, "bahdanau")


@each_cell
@pytest.mark.parametrize("spec", ["luong-dot", "luong-general", "luong-concat"])
def test_luong_asks_with_the_current_state(cell, spec):
    equals_loop(cell, 2, spec)


@each_cell
def test_input_feeding_gives_the_last_output_to_the_next_step(cell):
    equals_loop(cell, 2, "luong-general", feeding=True)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("gru(input_feeding=true)", "need attention"),
        ("gru(heads=2)", "need attention"),
        ("gru(input_feeding=true):bahdanau", "already feeds"),
        ("gru(cross=bahdanau):luong-dot", "not both"),
        ("gru(dim=1)", "2 or more"),
        ("gru(dim=10, heads=4):scaled-dot", "heads"),
    ],
)
def test_settings_that_cannot_work_are_refused(name, reason):
    with pytest.raises(RegardError, match=reason):
        resolve(name)


def test_none_is_not_taken_silently_for_no_attention():
    with pytest.warns(RegardWarning, match="For no attention, name plain gru"):
        resolve("gru:none")
