"""What holds for every architecture and position scheme."""

import pytest
import torch

from regard import RegardError
from regard.layers.embedding import Embedding
from regard.models.architecture import Scale
from tests.harness import equal
from tests.workbench import VOCABULARY, each_model, network_of, sentences


@pytest.mark.pitfall("C1", "C2")
@each_model
@pytest.mark.parametrize("sizes", [[1] * 20, [7, 1, 12]], ids=["C1", "C2"])
@torch.no_grad()
def test_decoding_in_pieces_equals_one_pass(name, sizes):
    network, (source, mask), (target, _) = network_of(name), sentences(9, 4), sentences(21, 21)
    whole, stepped = network.encode(source, mask), network.encode(source, mask)
    expected = network.decode(target[:, :20], whole)
    found = torch.cat([network.decode(x, stepped) for x in target[:, :20].split(sizes, 1)], 1)
    equal(network.logits(found), network.logits(expected))
    equal(network.decode(target[:, 20:], stepped), network.decode(target[:, 20:], whole))


@pytest.mark.pitfall("C4")
@each_model
@pytest.mark.parametrize("fed", [0, 6])
@torch.no_grad()
def test_reordered_rows_equal_their_prefixes_recomputed(name, fed):
    network, (source, mask) = network_of(name), sentences(9, 4, 6)
    target, state = sentences(6, 6, 6)[0][:, :fed], network.encode(source, mask)
    if fed:
        network.decode(target, state)
    for rows, new in (([2, 0, 0], [[3], [4], [5]]), ([0, 2, 1], [[6], [7], [8]]), ([1], [[9]])):
        state.reorder(torch.tensor(rows))
        source, mask = source[rows], mask[rows]
        target = torch.cat([target[rows], torch.tensor(new)], 1)
        equal(network.decode(target[:, -1:], state), network(source, mask, target)[:, -1:])


@each_model
def test_padding_changes_no_output_and_no_gradient(name):
    network, (source, mask), (target, real) = (
        network_of(name),
        sentences(9, 1, 4),
        sentences(3, 8, 5),
    )
    together = network(source, mask, target)[real]
    rows = zip(source, mask, target, real, strict=True)
    alone = torch.cat([network(s[m][None], m[m][None], t[r][None])[0] for s, m, t, r in rows])
    weights, dout = list(network.parameters()), torch.randn_like(alone)
    equal(together, alone)
    equal(*(torch.autograd.grad(x, weights, dout) for x in (together, alone)), 1e-3)


@pytest.mark.pitfall("E1")
@each_model
def test_the_future_cannot_change_the_past(name):
    network, (source, mask), cuts = network_of(name), sentences(5), [1, 63, 64, 129]
    target = sentences(130)[0].repeat(5, 1)  # The last row stays as it is.
    target[range(4), cuts] = (target[4, cuts] + 1) % VOCABULARY
    embedded = []
    for module in network.modules():
        if isinstance(module, Embedding):
            module.register_forward_hook(lambda module, inputs, x: embedded.append(x))
    features = network(source.repeat(5, 1), mask.repeat(5, 1), target)
    past = torch.arange(130) < torch.tensor([*cuts, 0])[:, None]
    (gradient,) = torch.autograd.grad(features[past].square().sum(), embedded[-1])
    for row, cut in enumerate(cuts):
        equal(features[row, :cut], features[4, :cut])
        assert not torch.allclose(features[row, cut], features[4, cut], atol=1e-4)
        assert gradient[row, cut - 1].any()
    assert not gradient[~past].any()


@pytest.mark.pitfall("D4")
@each_model
@torch.no_grad()
def test_dropout_acts_in_training_only(name):
    plain, inputs = network_of(name), (*sentences(9, 4), sentences(5, 5)[0])
    dropping = network_of(name, scale=Scale(16, 2, dropout=0.5))
    dropping.load_state_dict(plain.state_dict())
    expected = plain(*inputs)
    assert torch.equal(dropping(*inputs), expected)
    assert torch.equal(dropping(*inputs), expected)
    assert not torch.allclose(dropping.train()(*inputs), expected)


@pytest.mark.pitfall("C7")
@pytest.mark.parametrize("model", ["transformer:", "gru:bahdanau + ", "lstm:luong-dot + "])
@torch.no_grad()
def test_a_learned_table_refuses_the_position_after_its_last(model):
    network, (tokens, mask) = network_of(f"{model}learned(32)"), sentences(33)
    assert network.longest == 32
    state = network.encode(tokens[:, :32], mask[:, :32])
    network.decode(tokens[:, :32], state)
    with pytest.raises(RegardError, match="Position 32 is past"):
        network.decode(tokens[:, 32:], state)
    with pytest.raises(RegardError, match="Position 32 is past"):
        network.encode(tokens, mask)


@pytest.mark.pitfall("C7")
@pytest.mark.parametrize("name", ["transformer", "transformer:rope", "gru:luong-dot + sinusoidal"])
@torch.no_grad()
def test_computed_positions_neither_wrap_nor_clamp(name):
    network, (source, mask), (target, _) = network_of(name), sentences(5), sentences(1100)
    assert network.longest is None
    state = network.encode(source, mask)
    network.decode(target[:, :-2], state)
    equal(network.decode(target[:, -2:], state), network(source, mask, target)[:, -2:])
    for module in network.modules():
        if isinstance(module, Embedding) and module.position:
            vectors = module(network.table, torch.full((1, 1100), 3))[0]
            assert len(vectors.unique(dim=0)) == 1100
