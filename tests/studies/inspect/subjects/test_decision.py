import json
import re
from copy import copy
from functools import cache

import pytest
import torch

import regard
from regard.report.inspect.shaded_words import shaded_text
from tests.browser import AWKWARD, browser, open_page  # noqa: F401
from tests.published import theirs, tiny
from tests.tasks.sentiment.test_task import QUICK, ROWS, write

TEXT = "The soup was lovelier today"
WORDS = TEXT.lower().split()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    data = write(tmp_path_factory.mktemp("reviews") / "reviews.csv", ROWS)

    @cache
    def trained(name):
        settings = {"data": data, "out": tmp_path_factory.mktemp("run"), "steps": 4, "lr": 0.02}
        return regard.load(regard.train("sentiment", name, **settings, **QUICK).folder)

    return trained


def by_word(found, weights):
    word_of = torch.tensor(found.findings.readings[0].tokens["text"].word_of)
    return pytest.approx(word_of.bincount(weights).tolist(), abs=1e-5)


@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("encoder(dim=8)", "pool.attention"),
        ("encoder(dim=8):set-pooling(2)", "pool.block.attention"),
        ("encoder(dim=8):perceiver(3)", "encoder.perceiver.read.attention"),
        ("encoder(dim=8):parameter-free", "encoder.layers.0"),
    ],
)
@torch.no_grad()
def test_a_word_has_the_weight_that_was_applied_to_it(trained, name, layer):
    model = trained(name)
    with regard.record(model.network) as maps:
        model(TEXT)
    found = regard.inspect(model, TEXT)
    words, weights = zip(*found.word_weights(), strict=True)
    assert list(words) == WORDS
    assert list(weights) == by_word(found, maps[layer].mean((0, 1, 2)))
    assert json.loads(found.json())["inputs"][0]["decision"]["words"] == WORDS


@pytest.mark.parametrize(
    ("name", "bias"),
    [("bag-of-words(bigrams=true)", "bias"), ("encoder(layers=0)", "classify.0.bias")],
)
@pytest.mark.filterwarnings("ignore:This model has no attention")
@torch.no_grad()
def test_without_attention_the_words_add_up_to_the_log_odds(trained, name, bias):
    model = trained(name)
    logits, (first, second) = model(TEXT).topk(2)
    bias = model.network.get_parameter(bias)
    total = sum(weight for _, weight in regard.inspect(model, TEXT).word_weights())
    torch.testing.assert_close(total + bias[first] - bias[second], logits[0] - logits[1])


@pytest.mark.filterwarnings("ignore:This model has no attention")
def test_a_recurrent_model_has_no_weights_over_words(trained):
    with pytest.raises(regard.RegardError, match="no label by weighing words"):
        regard.inspect(trained("gru(dim=8)"), TEXT).word_weights()


@torch.no_grad()
def test_a_published_classifier_shows_what_its_first_token_read_last(tmp_path):
    folder = tiny(tmp_path, "DistilBertForSequenceClassification")
    model = regard.load(folder)
    tokens = torch.tensor([model.tokenize("The cat sat").tokens])
    expected = theirs(folder)(tokens, output_attentions=True).attentions[-1][0, :, 0].mean(0)
    found = regard.inspect(model, "The cat sat")
    assert [weight for _, weight in found.word_weights()] == by_word(found, expected)


def test_a_terminal_has_each_weight_under_its_word(trained):
    found = regard.inspect(trained("encoder(dim=8)"), TEXT)
    _, *lines, _ = shaded_text(found.findings.readings[0].decision, 16).plain.splitlines()
    assert max(map(len, lines)) <= 16
    assert " ".join(lines[::2]).split() == WORDS
    assert " ".join(lines[1::2]).split() == [f"{w:.0%}" for _, w in found.word_weights()]


def test_the_page_shades_the_words_and_draws_every_view_of_the_pool(trained, open_page):  # noqa: F811
    found = regard.inspect(trained("encoder(dim=8)"), AWKWARD[:24], TEXT)
    page = open_page(found.html(), "site=pooling")
    shown = page.locator(".weighed").first
    assert shown.locator("bdi").all_inner_texts() == [word for word, _ in found.word_weights()]
    assert shown.locator("small").all_inner_texts() == [f"{w:.0%}" for _, w in found.word_weights()]
    for tab in page.locator("#views button").all():
        tab.click()
        assert page.locator("#lead").inner_text()


def test_a_label_that_is_a_number_stands_apart_from_its_share(trained):
    model = copy(trained("encoder(dim=8)"))
    model.labels = [str(number) for number, _ in enumerate(model.labels)]
    assert re.match(r"\d: \d+\.\d%, \d: ", regard.inspect(model, TEXT).results[0])
