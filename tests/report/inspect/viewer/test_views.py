"""Each view shows the numbers that Python computes from the same findings."""

import base64
import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn.functional import cosine_similarity, normalize

from regard.report.inspect.findings import Findings
from regard.report.inspect.viewer import render
from tests.report.inspect.viewer.made_up import (
    assert_shown,
    cells,
    encoded,
    found,
    go,
    number,
    numbers,
    readouts,
    texts,
    translated,
    with_weights,
)

LABELS = ["[CLS]", "un", "##believ", "##able", "cat", "##s", "sit"]
WORDS = [[0], [1, 2, 3], [4, 5], [6]]
SOURCE, TARGET = ["s0", "s1", "s2", "s3", "s4"], ["t0", "t1", "t2"]


def by_word(weights):
    return torch.tensor([[weights[i][:, j].sum(1).mean() for j in WORDS] for i in WORDS])


@pytest.fixture
def show(open_page):
    return lambda fragment, *readings: open_page(render(found(*readings)), fragment)


def test_the_grid_draws_each_head_in_its_place_and_opens_it(show):
    reading = encoded(LABELS)
    page = show("", reading)
    images = page.locator("#panels image")
    addresses = images.evaluate_all("all => all.map(image => image.getAttribute('href'))")
    heads = torch.cat([layer.weights for layer in reading.maps])
    for address, weights in zip(addresses, heads, strict=True):
        alpha = np.array(Image.open(io.BytesIO(base64.b64decode(address.split(",")[1]))))[..., 3]
        assert_shown(torch.tensor(alpha) / 255, weights / weights.max(), decimals=2)
    images.nth(5).click()
    assert_shown(cells(page), reading.maps[1].weights[2])


@pytest.mark.pitfall("V5")
def test_each_site_has_its_own_labels_and_weights(show):
    reading = translated(SOURCE, TARGET)
    page = show("view=map&layer=2&head=3", reading)
    assert texts(page, ".rows text") == TARGET
    assert texts(page, ".columns text") == SOURCE
    assert readouts(page)[2][4].startswith("t2 ← s4: ")
    for layer in reading.maps:
        go(page, f"view=map&site={layer.site}&layer={layer.depth + 1}&head=2")
        assert_shown(cells(page), layer.weights[1])
    go(page, "view=map&site=cross&head=mean")
    assert_shown(cells(page), reading.maps[4].weights.mean(0))


def test_a_translator_opens_at_the_layer_that_aligns(open_page):
    findings = replace(found(translated(SOURCE, TARGET)), aligner="cross.1")
    assert "Cross layer 2, head 1" in texts(open_page(render(findings), "view=map"), "#panels text")


def test_words_sum_over_keys_and_average_over_queries(show):
    reading = encoded(LABELS)
    page, expected = show("view=map&words=1", reading), by_word(reading.maps[0].weights[0])
    assert texts(page, ".rows text") == ["[CLS]", "unbelievable", "cats", "sit"]
    assert_shown(cells(page), expected)
    page.get_by_label("Hide special tokens").check()
    assert_shown(cells(page), expected[1:, 1:])


@pytest.mark.pitfall("V5")
def test_a_negative_weight_shows_its_sign(show):
    weights = torch.full((1, 3, 5), 0.1)
    weights[0, 0, :2] = torch.tensor([2.5, -2.5])
    page = show("view=map", with_weights(translated(SOURCE, TARGET), weights, implied=True))
    assert_shown(cells(page), weights[0])
    assert "−2.5" in texts(page, ".plot text")
    assert texts(page, ".legend text") == ["−2.5", "0", "2.5"]
    assert "not a softmax" in page.inner_text("#remarks")
    image = Image.open(io.BytesIO(page.locator(".cells").screenshot())).convert("RGB")
    positive, negative = (image.getpixel((int(image.width * x), 4)) for x in (0.1, 0.3))
    assert positive[2] > positive[0] and negative[0] > negative[2]
    go(page, "view=lines")
    assert page.locator(".link[stroke-dasharray]").count() == 1
    go(page, "view=token&query=1")
    assert_shown(numbers(page, ".weight text")[:-1], weights[0, 0], decimals=3)


def test_lines_are_as_strong_as_their_weights(show):
    reading = translated(SOURCE, TARGET)
    page, weights = show("view=lines&head=2", reading), reading.maps[4].weights[1]
    opacities = page.locator(".link").evaluate_all(
        "all => all.map(line => Number(line.getAttribute('stroke-opacity')))"
    )
    shades = (weights / weights.max()).flatten()
    assert_shown(torch.tensor(opacities), shades[shades >= 0.004], decimals=3)
    page.locator(".target", has_text="t1").click()
    assert_shown(numbers(page, "g[pointer-events] text"), weights[1], decimals=3)
    assert page.inner_text("#readout").startswith(f"t1 looks most at s{weights[1].argmax()}")


def test_one_token_shows_its_scores_weights_and_weighted_values(show):
    reading = translated(SOURCE, TARGET)
    page, layer = show("view=token&site=decoder&layer=2&head=3", reading), reading.maps[3]
    page.locator(".sentence span", has_text="t1").click()
    weights = layer.weights[2, 1]
    weighted = weights[:, None] * layer.v[2]
    lengths = torch.cat([weighted, weighted.sum(0, keepdim=True)]).norm(dim=1)
    assert_shown(numbers(page, ".score text"), layer.scores[2, 1], decimals=2)
    assert_shown(numbers(page, ".weight text"), torch.cat([weights, torch.ones(1)]), decimals=3)
    assert_shown(numbers(page, ".length text"), lengths, decimals=3)


def test_heads_are_ranked_by_the_link_between_two_words(show):
    reading = encoded(LABELS)
    page = show("view=rank&words=1&query=cats&key=unbelievable", reading)
    links = torch.tensor(
        [[by_word(head)[2, 1] for head in layer.weights] for layer in reading.maps]
    )
    ranked, order = links.flatten().sort(descending=True)
    assert texts(page, ".bar text:first-of-type") == [
        f"Layer {place // 3 + 1}, head {place % 3 + 1}" for place in order.tolist()
    ]
    assert_shown(numbers(page, ".bar text:last-of-type"), ranked, decimals=3)
    assert_shown(cells(page, 1), links)
    page.locator(".bar").nth(1).click()
    assert page.inner_text("#readout") == f"cats ← unbelievable: {ranked[1]:.4f}"


def test_rollout_multiplies_layers_that_are_half_residual(show):
    reading = encoded(LABELS, layers=3)
    first, second, third = ((layer.weights.mean(0) + torch.eye(7)) / 2 for layer in reading.maps)
    page = show("view=rollout", reading)
    assert_shown(cells(page), third @ second @ first)
    assert "residual" in page.inner_text("#remarks")
    go(page, "view=rollout&layer=2&words=1")
    assert_shown(cells(page), by_word(second @ first))


def test_rollout_says_where_it_has_no_meaning(show):
    page = show("view=rollout&site=cross", translated(SOURCE, TARGET))
    assert "no meaning here. Cross-attention" in page.inner_text("#panels")
    assert page.locator("#save-svg").is_disabled()


def test_similarity_is_the_cosine_within_an_input_or_across_two(show):
    readings = encoded(LABELS), encoded(SOURCE)
    first, second = (reading.tokens["text"].states for reading in readings)
    page = show("view=similarity&layer=0", *readings)
    assert_shown(cells(page), normalize(first[0]) @ normalize(first[0]).T)
    go(page, "view=similarity&against=other&words=1&query=cats&key=s3")
    words = torch.stack([first[:, members].mean(1) for members in WORDS], dim=1)
    assert_shown(cells(page), normalize(words[2]) @ normalize(second[2]).T)
    for stage, cosine in enumerate(cosine_similarity(words[:, 2], second[:, 3])):
        page.locator(".stage").nth(stage).hover()
        assert_shown(torch.tensor(number(page.inner_text("#readout"))), cosine)


def test_embeddings_keep_their_places_and_list_a_words_neighbours(show):
    reading = encoded(SOURCE)
    page, embeddings = show("view=embeddings", reading), found(reading).embeddings
    page.locator(".token").nth(1).click()
    assert texts(page, ".bar text:first-of-type") == ["s1~0", "s1~1", "s1~2"]
    assert numbers(page, ".bar text:last-of-type").tolist() == pytest.approx([0.89, 0.79, 0.69])
    drawn = torch.tensor(
        page.locator(".token").evaluate_all(
            "all => all.map(dot => [dot.cx.baseVal.value, dot.cy.baseVal.value])"
        )
    )
    ratios = torch.pdist(drawn) / torch.pdist(torch.tensor([token.at for token in embeddings]))
    torch.testing.assert_close(ratios, ratios.mean().expand_as(ratios), rtol=1e-4, atol=0)


def test_two_inputs_of_unequal_length_are_aligned_before_they_are_subtracted(show):
    readings = encoded(["so", "it", "was", "tired"]), encoded(["it", "is", "not", "was", "wide"])
    page = show("view=compare&layer=2&head=2&query=it", *readings)
    labels = texts(page, "[data-name=difference] .rows text")
    assert labels == ["so / –", "it", "– / is", "– / not", "was", "tired / wide"]
    first, second = (reading.maps[1].weights[1] for reading in readings)
    shared, said = [1, 4, 5], readouts(page, 2)
    shown = torch.tensor([[number(said[i][j]) for j in shared] for i in shared])
    assert_shown(shown, second[[0, 3, 4]][:, [0, 3, 4]] - first[1:, 1:])
    assert said[1][2] == f"it ← – / is: – in 1, {second[0, 1]:.4f} in 2, difference –"
    assert texts(page, ".bar")[5] == f"tired / wide{first[1, 3]:.3f}{second[0, 4]:.3f}"


def test_only_the_views_that_a_model_can_fill_are_offered(open_page):
    reading = replace(translated(SOURCE, TARGET), maps=[])
    page = open_page(render(found(reading)))
    assert texts(page, "#views button") == ["Similarity", "Embeddings"]
    bare = {name: replace(tokens, states=None) for name, tokens in reading.tokens.items()}
    page = open_page(render(Findings("bare", [replace(reading, tokens=bare)], [], [])))
    assert "no attention maps" in page.inner_text("#lead")


def spaced():
    """As T5 spells "assis sat at 12", with a bare space to begin the first two words."""
    reading = encoded(["␣", "assi", "s", "␣", "s", "at", "␣at", "␣12"])
    words = {"words": ["assis", "sat", "at", "12"], "word_of": [0, 0, 0, 1, 1, 1, 2, 3]}
    return replace(reading, tokens={"text": replace(reading.tokens["text"], **words)})


def test_heads_are_ranked_by_whole_words_unless_tokens_are_asked_for(show):
    reading = spaced()
    page = show("view=rank&query=assis&key=sat", reading)
    weights = torch.stack([layer.weights for layer in reading.maps])
    assert_shown(cells(page, 1), weights[..., :3, 3:6].sum(3).mean(2))
    page.get_by_label("Whole words").uncheck()
    assert_shown(cells(page, 1), weights[..., 1, 4])


def test_among_tokens_a_word_is_its_first_piece_that_is_not_a_space(show):
    page = show("", spaced())
    for name, piece in {"assis": "assi", "SAT": "s", "at": "␣at", '"12"': "␣12", "1": "␣"}.items():
        go(page, f"view=token&query={name}")
        assert texts(page, ".sentence .picked") == [piece]
    go(page, "view=lines&words=1")
    page.locator(".target", has_text="assis").click()
    page.click("#views [value=token]")
    assert texts(page, ".sentence .picked") == ["assi"]


def test_the_next_view_opens_at_the_head_and_the_link_that_the_ranking_marks(show):
    reading = encoded(LABELS)
    reading.maps[1].weights[2, 4:6, 1:4] = 0.5
    page = show("view=rank&query=cats&key=unbelievable", reading)
    page.click("#views [value=map]")
    assert "Layer 2, head 3" in texts(page, "#panels text")
    assert page.inner_text("#readout") == "cats ← unbelievable: 1.5000"


def test_a_lone_head_is_not_said_to_be_among_others(show):
    page = show("view=rank", encoded(LABELS, layers=1, heads=1))
    assert "Among" not in page.inner_text("#remarks")


def test_a_chosen_word_is_followed_into_the_other_input(show):
    first, second = ["the", "bank", "of", "the", "river"], ["in", "the", "end", "the", "bank"]
    page = show("view=map&query=2&key=4", encoded(first), encoded([*second, "shut"]))
    page.select_option("[data-name=input]", "2")
    assert page.url.endswith("query=5&key=4&input=2")
    assert page.inner_text("#readout").startswith("bank ← the: ")
    page.select_option("[data-name=key]", "3")
    page.click("#views [value=grid]")
    page.select_option("[data-name=input]", "1")
    page.click("#views [value=map]")
    assert page.inner_text("#readout").startswith("bank ← of: ")  # "end" has only its position.
