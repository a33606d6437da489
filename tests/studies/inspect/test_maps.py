"""What is found in each kind of layer is what that layer did."""

import pytest
import torch

import regard
from regard.data.vocabulary import Vocabulary
from regard.models.architecture import Scale
from regard.studies.inspect.maps import listening
from regard.tasks.language.objective import in_use
from regard.tasks.language.trained import TextModel
from regard.tasks.translation.trained import TranslationModel
from tests.catalogue import (
    STATEFUL,
    Subject,
    any_grid,  # noqa: F401
    each_entry,
    tokens,
)
from tests.workbench import each_language_model, each_model, language_model, network_of

pytestmark = pytest.mark.filterwarnings("ignore::regard.RegardWarning")
VOCABULARY = Vocabulary.of_characters(["abc"])
TEXT = "a cat sat on the mat by it"
# Their weights are the softmax of their scores, and their result the weighted sum of their values.
PLAIN = "scaled-dot", "grouped-query", "rope", "alibi", "bahdanau", "latent", "split-kv"


def writer(name):
    return TextModel(language_model(name, vocabulary=len(VOCABULARY)), VOCABULARY)


def translator(name):
    network = network_of(name, len(VOCABULARY), Scale(16, 2, 0.0))
    return TranslationModel(network, VOCABULARY, 64)


@each_entry
@pytest.mark.usefixtures("any_grid")
@torch.no_grad()
def test_every_mechanism_gives_the_weights_that_record_does_and_is_not_disturbed(name):
    subject, x = Subject(name), tokens(13, batch=1)
    subject.layer.eval()
    with regard.record(subject.layer) as maps:
        expected = subject(x)
    with listening(subject.layer) as (listener, *_):
        torch.testing.assert_close(subject(x), expected)
    found = listener.map("self", 0, "text", "text")

    torch.testing.assert_close(found.weights, maps[""][0])
    assert found.implied == (name in STATEFUL | {"linformer", "nystrom"})
    assert not subject.layer.observers
    if found.implied:
        assert found.scores is found.q is found.k is None
    if found.scores is not None:
        assert not found.weights[found.scores == -torch.inf].any()
    if name in (*PLAIN, "streaming-llm"):
        torch.testing.assert_close(found.scores.softmax(-1), found.weights)
        merged = subject.layer.projections.merge((found.weights @ found.v)[None])
        torch.testing.assert_close(merged, expected, atol=1e-4, rtol=1e-4)


def test_scores_are_the_scaled_products_of_the_rotated_queries_and_keys():
    found = regard.inspect(writer("gpt:grouped-query(2) + rope"), TEXT).map(2)
    allowed = torch.ones(len(TEXT), len(TEXT), dtype=torch.bool).tril()
    expected = (found.scale * found.q @ found.k.mT).where(allowed, -torch.inf)
    torch.testing.assert_close(found.scores, expected)


@each_model
def test_every_translator_has_its_maps_and_its_vectors(name):
    model = translator(name)
    with regard.record(model.network) as maps, torch.no_grad():
        model("a cat", "un chat")
    (reading,) = regard.inspect(model, "a cat", target="un chat").findings.readings

    assert {found.name for found in reading.maps} == set(maps)
    for found in reading.maps:
        torch.testing.assert_close(found.weights, maps[found.name][0])
        sizes = [len(reading.tokens[side].labels) for side in (found.queries, found.keys)]
        assert list(found.weights.shape[1:]) == sizes
    assert reading.tokens["target"].labels == [*"un␣chat", "</s>"]
    assert reading.tokens["decoder input"].labels == ["<s>", *"un␣chat"]
    stages = 3 if name.startswith("transformer") or "layers=2" in name else 2
    assert reading.tokens["source"].states.shape == (stages, 6, 16)
    assert reading.tokens["decoder input"].states.shape == (stages, 8, 16)


@each_language_model
@torch.no_grad()
def test_the_vectors_lead_from_the_table_to_the_features(name):
    model = writer(name)
    network, x = model.network, torch.tensor(VOCABULARY.encode([TEXT]))
    states = regard.inspect(model, TEXT).findings.readings[0].tokens["text"].states
    last = network.decoder.norm if name.startswith("gpt") else network.output
    torch.testing.assert_close(last(states[-1]), network(x)[0])
    assert len(states) == (4 if name == "conv" else 3)
    if not name.endswith(("learned", "sinusoidal")):
        assert torch.cosine_similarity(states[0], network.table[x[0]]).min() > 0.9999


def test_a_hybrid_has_implied_weights_in_some_layers_and_scores_in_others():
    first, second = regard.inspect(writer("gpt:hybrid"), TEXT).findings.readings[0].maps
    assert (first.implied, first.scores is None) == (True, True)
    assert (second.implied, second.scores is None) == (False, False)
    assert first.weights.min() < 0


@torch.no_grad()
def test_a_cache_that_evicts_shows_which_tokens_each_head_kept():
    model = writer("gpt:h2o(4) + rope")
    with regard.record(model.network) as maps:  # One call keeps a column for every token.
        model.network(torch.tensor(VOCABULARY.encode([TEXT])), past=model.network.new_past())
    for found in regard.inspect(model, TEXT).findings.readings[0].maps:
        torch.testing.assert_close(found.weights, maps[found.name][0])
        assert (found.weights > 0).sum(2).max() == 5


@pytest.mark.parametrize("window", ["", " + sliding-window(36)"])
def test_a_cache_that_rounds_shows_the_weights_that_its_steps_apply(window):
    text, model = TEXT * 3, writer(f"gpt:quantized-kv(2, 0) + rope{window}")
    x = torch.tensor(VOCABULARY.encode([text]))
    with regard.record(model.network) as whole, torch.no_grad():
        model.network(x)
    with regard.record(model.network) as stepped, torch.no_grad():
        in_use(model.network, x)
    found = regard.inspect(model, text).map(1)

    assert not torch.allclose(found.weights, whole[found.name][0], atol=1e-3)
    assert torch.equal(found.weights > 0, whole[found.name][0] > 0)
    last = stepped[found.name][0, :, -1]
    torch.testing.assert_close(found.weights[:, -1, -36:], last[:, -36:])
    torch.testing.assert_close(found.scores.softmax(-1), found.weights)


def test_a_translator_whose_decoder_evicts_is_run_through_its_caches():
    model = translator("transformer(decoder=h2o(4) + rope)")
    found = regard.inspect(model, "a cat", target=TEXT)
    assert (found.weights(site="decoder").values > 0).sum(2).max() == 5
    assert found.weights(site="cross").values.shape == (4, len(TEXT) + 1, 6)
