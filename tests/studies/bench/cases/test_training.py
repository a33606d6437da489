import sys
from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from regard import RegardError
from regard.models.architecture import Scale
from regard.models.names import resolve
from regard.studies.bench.cases.training.bahdanau import PlainBahdanau, bahdanau_flops
from regard.studies.bench.cases.training.step import Pairs, TrainingStep
from regard.studies.bench.cases.training.transformers import (
    TorchTransformer,
    XTransformer,
    transformer_flops,
)
from tests.races import entrants, once
from tests.workbench import write_pairs

TRANSFORMER = "transformer(dim=16, layers=2, dropout=0.1)"
GRU = "gru(dim=16, dropout=0.1):bahdanau"


@pytest.fixture(scope="module")
def step(tmp_path_factory, pairs):
    write_pairs(path := tmp_path_factory.mktemp("bench") / "pairs.tsv", pairs[:40])
    return TrainingStep("", TRANSFORMER, Pairs([str(path)]), batches=1)


@pytest.mark.parametrize(
    ("model", "peers"),
    [(TRANSFORMER, {"nn.Transformer", "x-transformers"}), (GRU, {"plain PyTorch loop"})],
)
def test_the_peers_have_our_loss_and_gradients(step, model, peers):
    found = entrants(once(replace(step, model=model)))
    assert {name for name, entrant in found.items() if entrant["role"] == "peer"} == peers
    assert all(0 < found[name]["error"] < 2e-2 for name in peers)


def test_every_runner_learns(step):
    def loss(runner):
        torch.manual_seed(0)  # The same dropout each time.
        return runner.run(0)

    for runner in step.race().runners:
        assert loss(runner) > loss(runner), runner.name


def test_a_peer_of_another_design_is_not_timed(step):
    with pytest.raises(RegardError, match=r"nn\.Transformer differ"):
        replace(step, model="transformer(dim=16, layers=1, activation=gelu)").race()


def test_a_missing_peer_is_said_to_be_skipped(step, monkeypatch):
    monkeypatch.setitem(sys.modules, "x_transformers", None)
    assert "pip install x-transformers" in step.race().skipped["x-transformers"]


def inputs():
    source, target = torch.ones(3, 7, dtype=torch.long), torch.ones(3, 5, dtype=torch.long)
    return source, source > 0, target


def dropped(twin):
    """How many numbers a forward pass gives to dropout, and the rates on attention weights."""
    sizes = []
    for module in twin.modules():
        if isinstance(module, nn.Dropout) and module.p:
            module.register_forward_hook(lambda _, x, y: sizes.append(y.numel()))
    twin(*inputs())
    return sum(sizes), {m.dropout for m in twin.modules() if isinstance(m, nn.MultiheadAttention)}


def test_the_peers_drop_only_the_embeddings_and_each_branchs_output():
    settings, expected = resolve(TRANSFORMER, Scale(), "translation"), 3 * 16 * (7 * 5 + 5 * 7)
    assert dropped(TorchTransformer(settings, 2)) == (expected, {0.0})
    assert dropped(XTransformer(settings, 2))[0] == expected
    more, rates = dropped(TorchTransformer(settings, 2, as_it_comes=True))
    assert more > expected and rates == {0.1}


@pytest.mark.parametrize(
    ("model", "twin", "flops"),
    [(TRANSFORMER, TorchTransformer, transformer_flops), (GRU, PlainBahdanau, bahdanau_flops)],
)
def test_the_flops_are_about_those_that_pytorch_counts(model, twin, flops):
    settings = resolve(model.replace("16", "128"), Scale(), "translation")
    with FlopCounterMode(display=False) as counter:
        twin(settings, 2)(*inputs())
    ours = flops(settings, torch.full([3], 7), torch.full([3], 5))
    assert ours == pytest.approx(counter.get_total_flops(), rel=0.03)
