import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot

import regard
from regard.data.vocabulary import END, PAD, Vocabulary
from regard.models.copies import Copies
from regard.models.names import resolve
from regard.tasks.translation.objective import TranslationObjective, collate
from regard.tasks.translation.trained import TranslationModel
from tests.harness import equal
from tests.workbench import BYTES, TINY, VOCABULARY, network_of, sentences

POINTERS = [
    "gru:pointer",
    "lstm:luong-concat + coverage + pointer",
    "gru(input_feeding=true):luong-general + pointer",
    "transformer(cross=scaled-dot + pointer)",
]
each_pointer = pytest.mark.parametrize("name", POINTERS)


def test_a_repeated_word_gets_the_weight_of_all_its_positions():
    gate = torch.tensor([0.2]).logit()
    copies = Copies(torch.tensor([3, 1, 3]), torch.tensor([0.5, 0.25, 0.25]), gate)
    equal(copies.mixed_with(torch.zeros(4)).exp(), torch.tensor([0.05, 0.25, 0.05, 0.65]))


@pytest.mark.parametrize("total", [0, 0.4, 1, 3])
@pytest.mark.parametrize("size", [1, 300])
def test_the_mixture_sums_to_one_with_finite_gradients(total, size):
    weights, gate, logits = torch.rand(9, 5).softmax(1), torch.randn(9, 1), torch.randn(9, 7)
    leaves = [x.requires_grad_() for x in (weights * total, gate * size, logits * size)]
    log_probs = Copies(torch.randint(7, (9, 5)), *leaves[:2]).mixed_with(leaves[2])
    equal(log_probs.exp().sum(1), torch.ones(9))
    assert all(x.isfinite().all() for x in torch.autograd.grad(log_probs.sum(), leaves))


@each_pointer
def test_a_model_mixes_its_vocabulary_with_its_last_weights(name):
    network, (source, mask), (target, _) = network_of(name), sentences(40, 4), sentences(5, 5)
    gates, state = [], network.encode(source, mask)
    network.gate.register_forward_hook(lambda module, inputs, gate: gates.append(gate))
    with regard.record(network) as maps:
        found = network.predict(target, state).exp()
    p, written = gates[0].sigmoid(), network.logits(network(source, mask, target)).softmax(2)
    copied = maps[network.aligner].mean(1) @ one_hot(source, VOCABULARY).float()
    equal(found, p * written + (1 - p) * copied)
    assert not any("pointer" in cache.state for cache in state.caches.values())


def test_the_gate_reads_the_context_the_state_and_the_input():
    network, (source, mask), (target, _) = network_of("gru:pointer"), sentences(4), sentences(3)
    seen = {}
    for module in (network.gate, network.attentional):
        module.register_forward_hook(lambda module, inputs, _: seen.update({module: inputs[0]}))
    network(source, mask, target)
    words = network.embed_target(network.table, target)
    equal(seen[network.gate], torch.cat([seen[network.attentional], words], -1))


@pytest.mark.pitfall("C4")
@each_pointer
@torch.no_grad()
def test_reordered_rows_copy_from_their_own_sources(name):
    network, (source, mask), rows = network_of(name), sentences(9, 4, 6), torch.tensor([2, 0, 0])
    (target, _), new = sentences(3, 3, 3), torch.tensor([[3], [4], [5]])
    network.predict(target, state := network.encode(source, mask))
    state.reorder(rows)
    anew = network.encode(source[rows], mask[rows])
    expected = network.predict(torch.cat([target[rows], new], 1), anew)
    equal(network.predict(new, state), expected[:, -1:])


@pytest.mark.parametrize("name", ["gru:pointer", "transformer(cross=pointer)"])
def test_the_loss_is_the_mixtures_cross_entropy(name):
    network, examples = network_of(name), [([5, 6, 5], [5, 8]), ([9], [7, 9, 9, 4])]
    batch, weights = collate(examples, BYTES), list(network.parameters())
    loss = TranslationObjective(examples, [], 9, 0, 0.2, BYTES).loss(network, batch)
    logits = network.predict(batch.target[:, :-1], network.encode(batch.source, batch.source > 0))
    smoothed, plain = (
        cross_entropy(logits.mT, batch.target[:, 1:], ignore_index=PAD, label_smoothing=share)
        for share in (0.2, 0)
    )
    equal([loss.objective / loss.count, loss.plain / loss.count], [smoothed, plain])
    equal(*(torch.autograd.grad(x, weights) for x in (loss.objective / loss.count, smoothed)))


@torch.no_grad()
def test_beam_search_writes_what_an_untrained_model_points_at():
    vocabulary, lines = Vocabulary.learn([""], 0), ["copy me", "é漢", "aab"]
    network = network_of("gru:local-m(0) + pointer", len(vocabulary))
    network.gate.bias.fill_(-30)
    assert TranslationModel(network, vocabulary, 64).translate(lines, beam=3) == lines


@pytest.mark.parametrize(("spec", "copies"), [("bahdanau", False), ("pointer", True)])
def test_training_teaches_a_pointer_to_copy_words_that_it_never_saw(spec, copies):
    network = resolve(f"gru:{spec}", TINY).build(200)
    objective = TranslationObjective([([3], [3])], [], 9, 0, 0.0, BYTES)
    optimizer = torch.optim.Adam(network.parameters(), 0.02)

    def batch(first, last):
        return collate(
            ((words, words) for words in torch.randint(first, last, (16, 3)).tolist()), BYTES
        )

    for _ in range(60):
        optimizer.zero_grad()
        objective.loss(network, batch(END + 1, 100)).objective.backward()
        optimizer.step()
    new = batch(100, 200)
    logits = network.predict(new.target[:, :3], network.encode(new.source, new.source > 0))
    share = (logits.argmax(2) == new.source[:, :3]).float().mean()
    assert share > 0.8 if copies else share < 0.1
