import html
import json
import re

import pytest
import torch

import regard
from regard.studies.inspect.embeddings import NEIGHBOURS
from tests.published import TEXT, theirs, tiny
from tests.studies.inspect.test_maps import translator, writer

SOURCE = "The cat sleeps."


@pytest.fixture(scope="module")
def found(run):
    return regard.inspect(run, SOURCE, "My sisters see the café.")


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return tiny(tmp_path_factory.mktemp("bert"), "BertForMaskedLM")


def test_a_translator_reads_its_own_translation(run, found):
    model = regard.load(run)
    assert found.results == model.translate([r.text for r in found.findings.readings])
    assert regard.inspect(model, SOURCE).findings.model == found.findings.model == str(run)
    values, rows, columns = found.weights(1, 2, words=True)
    assert columns == ["The", "cat", "sleeps", ".", "</s>"]
    ended = model.searcher.whole(found.findings.readings[0].text).ended
    assert "".join(rows) == found.results[0].replace(" ", "") + "</s>" * ended
    torch.testing.assert_close(values.sum(1), torch.ones(len(rows)))


def test_a_word_has_the_sum_of_its_columns_and_the_mean_of_its_rows():
    found = regard.inspect(writer("gpt"), "ab c")
    tokens, words = found.weights(2, 3).values, found.weights(2, 3, words=True)
    assert words.queries == words.keys == ["ab", "c"]
    torch.testing.assert_close(words.values[1, 0], tokens[2:, :2].sum() / 2)

    links = found.rank("C", "ab")
    assert len(links) == 2 * 4
    assert [link.weight for link in links] == sorted((link.weight for link in links), reverse=True)
    assert {link[:2]: link.weight for link in links}[2, 3] == pytest.approx(
        words.values[1, 0].item()
    )
    assert found.rank(1, 0) == links
    states = found.findings.readings[0].tokens["text"].states
    torch.testing.assert_close(found.vectors("ab"), (states[:, 0] + states[:, 1]) / 2)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda f: f.weights(0), "no layer 0. It must be from 1 to 2"),
        (lambda f: f.weights(1, 5), "no head 5. It must be from 1 to 4"),
        (lambda f: f.weights(site="cross"), "no site 'cross'. Choose from: self"),
        (lambda f: f.weights(input=2), "no input 2. It must be 1"),
        (lambda f: f.rank("a", "cat"), "occurs 2 times. Give its index among the words: 0 or 2"),
        (lambda f: f.rank("cats", 0), "Did you mean cat"),
        (lambda f: f.vectors(3), "index from 0 to 2"),
        (lambda f: f.vectors(0, sequence="source"), "Unknown sequence"),
    ],
)
def test_what_is_not_there_is_refused(ask, message):
    with pytest.raises(regard.RegardError, match=message):
        ask(regard.inspect(writer("gpt"), "a cat a"))


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (" ", {}, "is blank"),
        (["a"], {}, "takes text"),
        ("a\udcff", {}, "Character 2 of the input"),
        ("a" * 33, {}, "33 tokens, and this model reads at most 32"),
        ("a", {"target": "b"}, "target is for a translator"),
        ("a", {"target": ["b", "c"]}, "one target for each text"),
        ("a", {"attention": "rope"}, "give attention to regard.load"),
        ("a", {"chat": True}, "no chat template"),
    ],
)
def test_bad_input_is_refused(text, settings, message):
    with pytest.raises(regard.RegardError, match=message):
        regard.inspect(writer("gpt:learned"), text, **settings)


def test_a_module_of_another_kind_is_sent_to_record():
    with pytest.raises(regard.RegardError, match=r"regard\.record"):
        regard.inspect(regard.Attention(None, 8), "a")


def test_maps_too_large_for_memory_are_refused_with_a_length_that_fits(monkeypatch):
    monkeypatch.setattr("regard.studies.inspect.passes.physical_memory", lambda: 2 * 16 * 8 * 20**2)
    with pytest.raises(regard.RegardError, match="at most about 20 tokens"):
        regard.inspect(writer("gpt"), "a" * 40)
    assert regard.inspect(writer("gpt"), "a" * 20).weights().values.shape == (4, 20, 20)


def test_a_text_past_the_context_is_read_whole_with_a_notice():
    with pytest.warns(regard.RegardWarning, match="trained on 32 tokens at a time"):
        found = regard.inspect(writer("gpt"), "a" * 40)
    assert len(found.weights().keys) == 40


def test_a_model_without_attention_has_vectors_and_says_why_it_has_no_maps():
    with pytest.warns(regard.RegardWarning, match="one context vector"):
        found = regard.inspect(translator("gru"), "a cat", target="un chat")
    assert found.vectors("cat").shape == (2, 16)
    assert "one context vector" in found.html()
    with pytest.raises(regard.RegardError, match="no attention"):
        found.weights()


def test_a_model_in_training_is_read_without_dropout_and_left_as_it_was():
    model = writer("gpt(dropout=0.5)").train()
    first, second = (regard.inspect(model, "a cat").weights().values for _ in range(2))
    assert torch.equal(first, second)
    assert all(module.training for module in model.modules())


def test_a_recall_run_reads_numbers_and_answers_its_queries(recalled):
    run = next(recalled.folder.glob("*linear*"))
    found = regard.inspect(run, "1 9 2 12 . 2 1")
    assert found.weights().keys == ["1", "9", "2", "12", ".", "2", "1"]
    answers = regard.load(run).recall({1: 9, 2: 12}, [2, 1])
    assert regard.inspect(run, "1 9 2 12 2 1").results == [
        "2 gives {}, 1 gives {}".format(*answers)
    ]
    with pytest.raises(regard.RegardError, match="keys from 1 to 8, values from 9 to 16"):
        regard.inspect(run, "1 99")


@pytest.mark.parametrize(
    "kind",
    [
        "BertForMaskedLM",
        "DistilBertForSequenceClassification",
        "GPT2LMHeadModel",
        "LlamaForCausalLM",
    ],
)
@torch.no_grad()
def test_a_published_model_shows_the_weights_and_vectors_that_transformers_does(kind, tmp_path):
    folder = tiny(tmp_path, kind)
    model = regard.load(folder)
    (reading,) = regard.inspect(model, TEXT[1]).findings.readings
    x = torch.tensor([model.tokenize(TEXT[1]).tokens])
    expected = theirs(folder)(x, output_attentions=True, output_hidden_states=True)
    for found, weights in zip(reading.maps, expected.attentions, strict=True):
        torch.testing.assert_close(found.weights, weights[0], atol=1e-4, rtol=0)
    states = torch.cat(expected.hidden_states[:-1])  # Their last may have had a final norm.
    torch.testing.assert_close(reading.tokens["text"].states[:-1], states, atol=1e-4, rtol=1e-4)


def test_t5_reads_its_prefix_and_another_mechanism_changes_its_maps(tmp_path):
    folder = tiny(tmp_path, "T5ForConditionalGeneration")
    found = regard.inspect(folder, "The cat", target="Le chat", attention="sliding-window(2)")
    assert found.weights(words=True).keys[:3] == ["translate", "English", "to"]
    assert (found.weights(site="decoder").values > 0).sum(2).max() == 2


@pytest.mark.parametrize(
    ("kind", "label"), [("BertForMaskedLM", "[UNK]"), ("T5ForConditionalGeneration", "<s>")]
)
def test_a_character_that_the_vocabulary_lacks_gets_a_notice(kind, label, tmp_path):
    """The tiny T5 has <s> as its unknown token."""
    target = "The cat" if kind.startswith("T5") else None
    with pytest.warns(regard.RegardWarning, match="cannot spell .*“☃”"):
        found = regard.inspect(tiny(tmp_path, kind), "The ☃ cat", target=target)
    assert label in found.weights().keys
    assert f"reads {label} there" in found.findings.notices[0]


def test_the_result_of_a_model_of_words_is_what_it_predicts(bert):
    model = regard.load(bert)
    model.network.word_bias.data[[not spelling for spelling in model.vocabulary.spellings]] = -99
    (words,) = model.predict(["The [MASK] sat"])[0].words
    expected = ", ".join(f"{word} {share:.1%}" for word, share in words.items())
    assert regard.inspect(model, "The [MASK] sat", "The cat").results == [expected, ""]


def test_neighbours_are_the_nearest_rows_of_the_table_that_spell_something(bert):
    model = regard.load(bert)
    vocabulary, table = model.vocabulary, model.network.table.detach()
    first, *others = regard.inspect(model, "the cat the").findings.embeddings
    own = model.tokenize("the").tokens[1]
    cosines = torch.cosine_similarity(table, table[own][None]).tolist()
    words = [n for n in range(len(table)) if vocabulary.spellings[n] and n != own]
    nearest = sorted(words, key=lambda n: -cosines[n])[:NEIGHBOURS]

    assert first.label not in [token.label for token in others]
    assert [near.label for near in first.neighbours] == [vocabulary.name_of(n) for n in nearest]
    assert [near.similarity for near in first.neighbours] == pytest.approx(
        [cosines[n] for n in nearest], abs=1e-5
    )
    places = {near.label: near.at for token in (first, *others) for near in token.neighbours}
    places |= {token.label: token.at for token in (first, *others)}
    spread = torch.tensor(list(places.values())).T.cov()
    assert spread[0, 0] >= spread[1, 1] > 1000 * spread[0, 1].abs()


def test_json_holds_each_map_with_its_labels(found):
    data = json.loads(found.json())
    assert data["format"] == 1
    second = data["inputs"][1]
    (cross,) = (each for each in second["maps"] if each["site"] == "cross")
    values, queries, keys = found.weights(cross["layer"], input=2)
    torch.testing.assert_close(torch.tensor(cross["weights"]), values, atol=1e-6, rtol=0)
    assert [second["tokens"][cross[side]]["labels"] for side in ("queries", "keys")] == [
        queries,
        keys,
    ]


def test_a_model_that_has_diverged_still_gives_json_and_a_heat_map():
    model = writer("gpt")
    model.network.table.data.fill_(torch.nan)
    found = regard.inspect(model, "ab")
    data = json.loads(found.json(), parse_constant=pytest.fail)
    assert data["inputs"][0]["maps"][0]["weights"][0][1] == [None, None]
    assert "nan" in str(found.heat_map())


def test_a_notebook_gets_the_saved_page_in_a_frame(found, tmp_path):
    page = re.fullmatch(r'<iframe [^<>]* srcdoc="([^"<>]*)"></iframe>', found._repr_html_())[1]
    assert html.unescape(page) == found.save(tmp_path / "page.html").read_text("utf-8")
