import copy
import json

import pytest
import torch
from torch import nn

import regard
from regard.backends.int8 import Int8Linear
from regard.models.int8 import count_weights, round_to_int8
from tests.published import BERT, GPT2, LLAMA, SST2, T5, TEXT
from tests.workbench import each_model, language_model, network_of, sentences, succeeds, write_lines


def twin(network):
    rounded = copy.deepcopy(network)
    round_to_int8(rounded)
    assert count_weights(rounded) == sum(weight.numel() for weight in network.parameters())
    return rounded.eval()


def near(found, expected):
    return 0 < (found - expected).norm() / expected.norm() < 0.1


@each_model
def test_a_translator_is_nearly_what_it_was(name):
    network, (source, mask) = network_of(name).eval(), sentences(5, 3)
    found, expected = (m.predict(source, m.encode(source, mask)) for m in (twin(network), network))
    assert near(found, expected)


@pytest.mark.parametrize(
    "name", ["gpt(tied=false, activation=swiglu)", "gpt:latent", "gpt:kimi-delta", "lstm", "conv"]
)
@torch.no_grad()
def test_so_is_a_language_model_step_by_step(name):
    network, (tokens, _) = language_model(name).eval(), sentences(4, 4)
    rounded = twin(network)
    past = rounded.new_past()
    steps = torch.cat([rounded(token, past=past) for token in tokens.split(1, 1)], 1)
    assert near(rounded.logits(steps), network.logits(network(tokens)))
    assert rounded.output_table is None


@pytest.mark.parametrize("spec", ["gat", "gatv2", "graph-transformer"])
def test_so_is_a_graph_layer(spec):
    layer, x, edges = (
        regard.Attention(spec, 32, 2),
        torch.randn(1, 9, 32),
        torch.randint(9, (2, 30)),
    )
    assert near(twin(layer)(x, edges=edges), layer(x, edges=edges))


def test_a_model_with_nothing_to_round_is_refused():
    with pytest.raises(regard.RegardError, match="has none"):
        round_to_int8(nn.Sequential(nn.Linear(64, 2)))


@pytest.mark.parametrize("name", [T5, GPT2, LLAMA, BERT, SST2])
def test_a_published_model_loads_in_int8_and_refuses_to_train(hub, name):
    model = regard.load(hub / name, int8=True)
    kept = [m.weight.shape for m in model.modules() if isinstance(m, nn.Linear)]
    assert all(min(shape) < 16 for shape in kept)
    with pytest.raises(regard.RegardError, match="cannot be trained"):
        model.train()


def test_each_command_takes_the_flag(hub, run, tmp_path):
    source, used = write_lines(tmp_path / "in.txt", TEXT[2:]), set()
    with nn.modules.module.register_module_forward_hook(lambda m, *_: used.add(type(m))):
        for command in (
            ("translate", run, "--input", source),
            ("generate", hub / LLAMA, "The cat", "--max-tokens", 3),
            ("predict", hub / SST2, "--input", source),
        ):
            used.clear()
            succeeds(*command)
            assert Int8Linear not in used
            succeeds(*command, "--int8")
            assert Int8Linear in used


def test_evaluate_scores_the_same_model_and_says_that_it_is_rounded(language_run, text):
    command = "evaluate", language_run, "--data", text, "--json"
    exact, rounded = (json.loads(succeeds(*command, *flag).out) for flag in ([], ["--int8"]))
    assert rounded["model"] == f"{exact['model']} (int8)"
    assert rounded["parameters"] == exact["parameters"]
    assert 0 < abs(rounded["metrics"]["loss"] - exact["metrics"]["loss"]) < 0.02
