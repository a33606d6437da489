"""The models on the GRU kernel, against the same models on PyTorch's steps."""

import copy
from unittest import mock

import pytest
import torch

import regard
from regard.backends import dispatch, gru
from regard.backends.native import library
from tests.harness import equal
from tests.workbench import network_of, sentences


@pytest.fixture
def runs():
    """For each run of the kernel, whether it attended."""
    attended, run = [], gru.run

    def spy(*arguments):
        attended.append(len(arguments) == 5)
        return run(*arguments)

    with mock.patch.object(gru, "run", spy):
        yield attended


def batch():
    return *sentences(6, 3, 5), sentences(7, 7, 7)[0]


def with_gradients(network, inputs):
    found = network(*inputs)
    dout = torch.randn(found.shape, generator=torch.Generator().manual_seed(1)).to(found)
    return found, *torch.autograd.grad(found, list(network.parameters()), dout, allow_unused=True)


@pytest.mark.parametrize(
    ("name", "decoder"),
    [
        ("gru(dim=7)", [False]),
        ("gru(layers=2):luong-general", [False] * 4),
        ("gru(dim=7):bahdanau", [True]),
        ("gru:bahdanau(hidden=5) + learned", [True]),
        ("gru(layers=2):bahdanau", [False] * 2),
        ("gru(heads=2):bahdanau", []),
        ("gru:bahdanau + multi-head", []),
        ("gru:bahdanau + sparsemax", []),
        ("gru:bahdanau + pointer", []),
        ("gru:coverage", []),
        ("gru(input_feeding=true):luong-concat", []),
    ],
)
def test_the_kernel_takes_what_it_knows_and_changes_nothing(name, decoder, runs):
    network, inputs = network_of(name), batch()
    expected = with_gradients(copy.deepcopy(network).double(), inputs)
    assert not runs
    equal(with_gradients(network, inputs), expected)
    assert runs == [False, False, *decoder]


def test_decoding_and_its_record_go_on_from_folded_steps(runs):
    network, (source, mask, target) = network_of("gru:bahdanau"), batch()

    def decoded(sizes):
        with torch.no_grad(), regard.record(network) as maps:
            state = network.encode(source, mask)
            pieces = [network.decode(tokens, state) for tokens in target.split(sizes, 1)]
            weights = maps["attention"]
            state.reorder(torch.tensor([2, 2, 0]))
            return torch.cat(pieces, 1), weights, network.decode(target[:, :4], state)

    expected = decoded(1)
    assert not any(runs)
    equal(decoded([5, 2]), expected)
    assert sum(runs) == 1


def test_those_who_watch_the_layer_see_every_call(runs):
    network, inputs = network_of("gru:bahdanau"), batch()
    with dispatch.watch_calls() as calls:
        network(*inputs)
    with network.attention.register_forward_hook(hook := mock.Mock(return_value=None)):
        network(*inputs)
    assert len(calls) == hook.call_count == 7 and not any(runs)
    with dispatch.watch_backends() as used:
        network(*inputs)
    assert used == {"native"} and runs[-1]


def test_dropout_of_the_weights_is_not_lost(runs):
    network = network_of("gru:bahdanau").train()
    network.attention.dropout = 0.5
    network(*batch())
    assert not any(runs)


def test_another_backend_torch_func_and_a_missing_library_take_pytorchs_steps(runs, monkeypatch):
    network, inputs = network_of("gru:bahdanau"), batch()
    expected = network(*inputs)
    runs.clear()
    with regard.use_backend("reference"):
        equal(network(*inputs), expected)
    weights = dict(network.named_parameters())
    equal(
        torch.func.vjp(lambda w: torch.func.functional_call(network, w, inputs), weights)[0],
        expected,
    )
    monkeypatch.setattr(library, "MISSING", "regard was installed without its kernels")
    network.encode(*inputs[:2])
    assert not runs


def test_under_autocast_the_steps_stay_in_the_kernel(runs):
    network, inputs = network_of("gru:bahdanau"), batch()
    expected = with_gradients(network, inputs)
    with torch.autocast("cpu", torch.bfloat16):
        found = with_gradients(network, inputs)
    assert runs == [False, False, True] * 2
    for x, y in zip(found, expected, strict=True):
        assert (x - y).norm() < 0.1 * y.norm()
