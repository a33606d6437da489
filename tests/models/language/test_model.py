"""One contract for causality, padding, packing and caching, over every language model."""

import pytest
import torch

from regard import RegardError
from regard.models.architecture import Scale
from regard.models.names import count_parameters, match_parameters, resolve, tasks_of
from tests.harness import equal
from tests.workbench import VOCABULARY, each_language_model, language_model, sentences


def in_chunks(model, tokens, sizes, mask=None):
    past, masks = model.new_past(), [None] * len(sizes) if mask is None else mask.split(sizes, 1)
    chunks = zip(tokens.split(sizes, 1), masks, strict=True)
    with torch.no_grad():
        return torch.cat([model(x, real, past=past) for x, real in chunks], 1), past


@pytest.mark.pitfall("E1")
@each_language_model
def test_the_future_cannot_change_the_past(name):
    model, (tokens, _) = language_model(name, context=130), sentences(130)
    vectors = model.table.detach()[tokens].requires_grad_()
    before = model.read(vectors)
    for t in (1, 63, 64, 129):
        altered = tokens.clone()
        altered[0, t] = 2
        after = model(altered)
        equal(after[:, :t], before[:, :t], 1e-6)
        assert not torch.allclose(after[:, t], before[:, t])
        (gradient,) = torch.autograd.grad(before[:, :t].square().sum(), vectors, retain_graph=True)
        assert gradient[:, t - 1].any() and not gradient[:, t:].any()


@pytest.mark.pitfall("C1", "C2")
@each_language_model
@pytest.mark.parametrize("sizes", [[1] * 20, [7, 1, 12]], ids=["steps", "chunks"])
def test_cached_steps_equal_one_pass_and_leave_the_same_cache(name, sizes):
    model, (tokens, _) = language_model(name), sentences(21, 21)
    expected = model(tokens)
    found, past = in_chunks(model, tokens[:, :20], sizes)
    equal(found, expected[:, :20])
    assert past.nbytes == in_chunks(model, tokens[:, :20], [20])[1].nbytes > 0
    with torch.no_grad():
        equal(model(tokens[:, 20:], past=past), expected[:, 20:])


@pytest.mark.pitfall("C3")
@each_language_model
@pytest.mark.parametrize("sizes", [None, [9, 1, 1], [4, 5, 2]], ids=str)
def test_padding_on_the_left_changes_nothing(name, sizes):
    model, (tokens, mask) = language_model(name), sentences(5, 11)
    mask = mask.flip(1)
    found = model(tokens, mask) if sizes is None else in_chunks(model, tokens, sizes, mask)[0]
    for row in range(2):
        equal(found[row, mask[row]], model(tokens[row, mask[row]][None])[0])


@each_language_model
def test_packed_documents_and_padding_anywhere_leave_each_document_as_it_is_alone(name):
    model, (tokens, _) = language_model(name), sentences(16, 16)
    segments = torch.tensor([[7] * 5 + [3] + [7] * 10, [0] * 16])
    holes = torch.ones(2, 16, dtype=torch.bool)
    holes[0, [2, 6, 7]] = holes[1, [0, 9, 15]] = False
    for mask in (None, holes):
        found = model(tokens, mask, segments)
        for row, first, last in ((0, 0, 5), (0, 5, 6), (0, 6, 16), (1, 0, 16)):
            places = [t for t in range(first, last) if mask is None or mask[row, t]]
            equal(found[row, places], model(tokens[row, places][None])[0])


@pytest.mark.pitfall("C4")
@each_language_model
def test_reordered_rows_go_on_as_their_prefixes_would(name):
    model, (tokens, mask), rows = language_model(name), sentences(4, 7, 6), torch.tensor([2, 0, 0])
    mask, followers = mask.flip(1), torch.tensor([[3, 4], [5, 6], [7, 8]])
    _, past = in_chunks(model, tokens, [7], mask)
    past.reorder(rows)
    with torch.no_grad():
        found = torch.cat([model(x, past=past) for x in followers.split(1, 1)], 1)
    for n, row in enumerate(rows):
        equal(found[n], model(torch.cat([tokens[row, mask[row]], followers[n]])[None])[0, -2:])


@pytest.mark.pitfall("C7")
@each_language_model
def test_only_a_learned_table_ends_at_the_context(name):
    model, (tokens, _) = language_model(name), sentences(33)
    within, past = in_chunks(model, tokens[:, :32], [32])
    if name == "gpt:learned":
        for read in (lambda: model(tokens), lambda: model(tokens[:, 32:], past=past)):
            with pytest.raises(RegardError, match="past the learned table of 32"):
                read()
    else:
        equal(model(tokens)[:, :32], within)
        with torch.no_grad():
            equal(model(tokens[:, 32:], past=past), model(tokens)[:, 32:])


def test_a_convolution_is_pytorchs_and_sees_exactly_its_reach():
    model, (tokens, _) = language_model("conv(layers=2, kernel=3)"), sentences(12)
    vectors = model.table.detach()[tokens].requires_grad_()
    x = vectors * 4
    for norm, linear in zip(model.norms, model.filters, strict=True):
        weight = linear.weight.unflatten(1, (3, 16)).mT
        y = torch.nn.functional.conv1d(norm(x).mT, weight, linear.bias, padding=2)[..., :12].mT
        x = x + y[..., :16] * y[..., 16:].sigmoid()
    equal(found := model.read(vectors), model.output(x))
    (gradient,) = torch.autograd.grad(found[0, -1, 0], vectors)
    assert gradient[0].any(1).tolist() == [False] * 7 + [True] * 5


@each_language_model
def test_a_resolved_name_gives_the_same_model_under_other_defaults(name):
    resolved = resolve(name, Scale(16, 2, 0.0, 32), "language")
    assert str(resolve(str(resolved), Scale(64, 5, 0.3, 8), "language")) == str(resolved)


@pytest.mark.parametrize("name", ["gpt", "lstm", "conv"])
def test_a_matched_model_runs_and_has_about_the_wanted_size(name):
    matched = match_parameters(resolve(name, Scale(16, 2), "language"), VOCABULARY, 60_000)
    assert count_parameters(matched, VOCABULARY) == pytest.approx(60_000, rel=0.15)
    assert matched.build(VOCABULARY)(sentences(3)[0]).isfinite().all()


def test_a_name_tells_its_tasks():
    names = "gru:bahdanau", "transformer", "gpt(preset=gpt3)", "rope", "rope + causal"
    of_gru = ["translation", "language", "sentiment", "forecast"]
    expected = [of_gru, ["translation"], ["language"], [], []]
    assert [tasks_of(name) for name in names] == expected


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("transformer", "for the translation task"),
        ("rope", "try gpt:rope"),
        ("lstm:bahdanau", "has no attention"),
        ("gpt:full", "causal"),
        ("gpt(attention=rope):rope", "not both"),
        ("gpt(context=64):learned(32)", "fewer than the context"),
        ("gpt(context=1)", "2 or more"),
        ("gpt(preset=gpt4)", "gpt2 or gpt3"),
        ("gpt(norm_kind=batch)", "layer or rms"),
        ("gpt(norm_eps=0)", "above 0"),
        ("gpt(activation=elu)", "relu or gelu or gelu-tanh or swiglu"),
        ("gpt(bias=no)", "true or false"),
        ("gpt(tied=no)", "true or false"),
        ("conv(kernel=1)", "2 or more"),
    ],
)
def test_settings_that_cannot_work_are_refused(name, reason):
    with pytest.raises(RegardError, match=reason):
        resolve(name, task="language")
