"""The page as a whole: its address, its keyboard, its exports, and awkward or long inputs."""

import html
import io
import math
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import torch
from PIL import Image

from regard.errors import RegardError
from regard.report.inspect.viewer import precision, render
from tests.browser import AWKWARD
from tests.report.inspect.viewer.made_up import (
    VIEWS,
    assert_shown,
    cells,
    encoded,
    found,
    go,
    number,
    texts,
    translated,
    with_weights,
)

LABELS = ["[CLS]", "the", "cat", "##s", "sat"]


def saved(page, kind):
    with page.expect_download() as download:
        page.get_by_label(f"Save as {kind}").click()
    return download.value.path().read_bytes()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


@pytest.mark.pitfall("V1")
def test_every_view_draws_with_no_request_and_fits_a_phone(open_page):
    findings = found(translated(LABELS * 3, LABELS), translated(LABELS[:4], LABELS * 2))
    page = open_page(render(findings), viewport={"width": 360, "height": 700})
    for view in VIEWS:
        page.locator(f"#views [value={view}]").click()
        assert page.locator("#panels svg text").count() > 4, view
        assert "NaN" not in page.inner_html("#panels"), view
        assert page.evaluate("document.documentElement.scrollWidth") == 360, view


@pytest.mark.pitfall("V2")
def test_the_users_text_stays_text_on_the_page_and_in_exports(open_page):
    readings = [replace(encoded([AWKWARD, "b", AWKWARD]), result=AWKWARD) for _ in range(2)]
    readings[0].maps[0] = replace(readings[0].maps[0], name=AWKWARD, spec=AWKWARD)
    page = open_page(render(replace(found(*readings), model=AWKWARD, notices=[AWKWARD]), AWKWARD))
    assert AWKWARD in page.title()
    for place in ["h1", ".input", ".result", "header .caution"]:
        assert AWKWARD in texts(page, place)[0], place
    scripts = page.locator("script").count()
    assert scripts == open_page(render(found(*[encoded(LABELS[:3])] * 2))).locator("script").count()
    for view in VIEWS:
        go(page, f"view={view}&query=1&key=3")
        assert view == "grid" or AWKWARD in page.text_content("#panels"), view
        assert page.locator("main :is(b, script)").count() == 0, view
        picture = ElementTree.fromstring(saved(page, "SVG"))
        assert not {"b", "script"} & {node.tag.split("}")[1] for node in picture.iter()}, view
        assert view == "grid" or AWKWARD in "".join(picture.itertext()), view


@pytest.mark.pitfall("V3")
def test_each_position_has_one_visible_label(open_page):
    labels = ["é", "漢", "🙂", "\\xf0", " ", "\t", "\n", "", "\x00", "\udce9", "\u202ea"]
    page = open_page(render(found(encoded(labels))), "view=map")
    visible = ["é", "漢", "🙂", "\\xf0", "␣", "⇥", "↵", "∅", "\\x00", "\\xe9", "\\u202ea"]
    assert texts(page, ".rows text") == texts(page, ".columns text") == visible
    assert "\\x00" in ElementTree.fromstring(saved(page, "SVG")).itertext()


@pytest.mark.pitfall("V4")
@pytest.mark.parametrize("length", [512, 1024])
def test_a_long_input_draws_switches_heads_and_states_its_rounding(open_page, length):
    reading = encoded([f"w{i}" for i in range(length)], layers=4, heads=4)
    page = open_page(render(found(reading)))
    assert page.locator("#panels image").count() == 16
    assert f"{length // 64} × {length // 64} tokens" in page.inner_text("#remarks")
    assert re.search("4 of 4 layers.*recomputed.*Rounded to 16 bits", page.inner_text("#precision"))
    key = int(reading.maps[3].weights[2, 499].argmax())
    go(page, f"view=map&layer=4&head=2&query=500&key={key + 1}")
    assert "shrunk to fit" in page.inner_text("#remarks")
    press(page, ".")
    first = min(max(key - 7, 0), length - 15)
    assert_shown(
        cells(page, 1), reading.maps[3].weights[2, 492:507, first : first + 15], decimals=3
    )
    press(page, "z")
    shown = page.inner_text("#readout")
    assert shown.startswith(f"w499 ← w{key}: ")
    assert number(shown) == pytest.approx(reading.maps[3].weights[2, 499, key].item(), abs=1e-4)
    assert page.locator(".rows text").count() == length
    frame, cursor = (page.locator(part).first.bounding_box() for part in (".frame", ".cursor"))
    assert 0 < cursor["x"] - frame["x"] < frame["width"]
    assert 0 < cursor["y"] - frame["y"] < frame["height"]


@pytest.mark.parametrize(
    ("bits", "tolerance", "said"),
    [(precision.ROUNDED[0], 1e-4, "16 bits"), (precision.ROUNDED[-1], 8e-3, "Left out")],
    ids=["finest", "coarsest"],
)
def test_rounded_numbers_are_as_close_as_the_page_says(
    open_page, monkeypatch, bits, tolerance, said
):
    monkeypatch.setattr(precision, "EXACT_UP_TO", 0)
    monkeypatch.setattr(precision, "ROUNDED", (bits,))
    reading = translated(LABELS, LABELS[:4])
    reading.maps[0] = replace(reading.maps[0], weights=reading.maps[0].weights - 0.2)
    reading.maps[2] = replace(reading.maps[2], q=None)
    page = open_page(render(found(reading)))
    assert "4 of 6 layers" in page.inner_text("#precision")
    assert said in page.inner_text("#precision")
    for layer in reading.maps:
        go(page, f"view=map&site={layer.site}&layer={layer.depth + 1}&head=3")
        torch.testing.assert_close(cells(page), layer.weights[2], atol=tolerance, rtol=0)
    go(page, "view=token&site=decoder&query=2")
    assert texts(page, ".score text")[2:] == (["masked"] * 2 if bits.scores else [])
    assert "Rounded" in saved(page, "SVG").decode()


def test_a_model_that_diverged_still_has_a_page(open_page):
    weights = torch.full((1, 5, 5), math.nan)
    page = open_page(render(found(with_weights(encoded(LABELS), weights))))
    for view in VIEWS[:-1]:
        go(page, f"view={view}&query=2")
        assert page.get_attribute("body", "data-view") == view
    go(page, "view=map&query=2&key=2")
    assert page.inner_text("#readout") == "the ← the: NaN"


@pytest.mark.pitfall("V5")
def test_weights_that_do_not_fit_their_tokens_are_refused():
    with pytest.raises(RegardError, match="5 query labels and 5 key labels"):
        render(found(with_weights(encoded(LABELS), torch.ones(1, 5, 3))))


def test_the_keyboard_goes_from_the_grid_to_one_token_and_the_address_follows(open_page):
    reading = encoded(LABELS)
    page = open_page(render(found(reading)))
    press(page, "f", "ArrowDown", "ArrowRight", "Enter")
    press(page, "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight")
    assert page.inner_text("#readout") == f"cat ← the: {reading.maps[1].weights[1, 2, 1]:.4f}"
    press(page, "[", ".", "w")
    said = f"cats ← the: {reading.maps[0].weights[2, 2:4, 1].mean():.4f}"
    assert page.inner_text("#readout") == said
    page.reload()
    assert page.inner_text("#readout") == said
    press(page, "f", "Enter", "ArrowLeft")
    assert texts(page, ".sentence .picked") == ["the"]
    press(page, "3", "Escape")
    assert page.url.endswith("#layer=1&head=3&view=lines&words=1")


def test_back_returns_to_the_view_before_as_it_was_left(open_page):
    page = open_page(render(found(encoded(LABELS)), "view=map&head=mean"))
    press(page, "]", "1", "3", "[", "w")
    for view in ("grid", "map"):
        page.go_back()
        page.wait_for_selector(f"body[data-view={view}]")
        assert page.input_value("[data-name=layer]") == "2"
        assert page.is_hidden("#complaint")


def test_a_link_to_what_is_not_there_says_so(open_page):
    page = open_page(render(found(encoded(LABELS))), "view=map&layer=9&query=dog&haed=2&key=CAT")
    assert "haed=2 and layer=9 and query=dog," in page.inner_text("#complaint")
    assert page.input_value("[data-name=key]") == "3"


def test_exports_are_the_figure_in_the_pages_theme(open_page):
    weights = torch.zeros(1, 5, 5)
    weights[0, 1, 2] = 1
    page = open_page(render(found(with_weights(encoded(LABELS), weights))), "view=map")
    themes = [((255, 255, 255), (8, 81, 156)), ((20, 23, 28), (134, 201, 255))]
    for paper, positive in themes:
        svg = saved(page, "SVG")
        picture = ElementTree.fromstring(svg)
        assert b"var(" not in svg
        assert {"Layer 2, head 1", *LABELS} <= set(picture.itertext())
        assert f"made-up. “{' '.join(LABELS)}”" in picture.itertext()
        image = Image.open(io.BytesIO(saved(page, "PNG"))).convert("RGB")
        assert image.size == (2 * int(picture.get("width")), 2 * int(picture.get("height")))
        assert image.getpixel((0, 0)) == paper
        frame, plot = (page.locator(part).bounding_box() for part in (".frame", ".cells"))
        x = 20 + plot["x"] - frame["x"] + 2.1 * plot["width"] / 5
        y = 20 + plot["y"] - frame["y"] + 1.1 * plot["height"] / 5
        assert image.getpixel((int(2 * x), int(2 * y))) == positive
        press(page, "t")


@pytest.mark.parametrize("sandbox", ["", 'sandbox="allow-scripts"'])
def test_the_page_works_in_a_notebooks_frame(open_page, sandbox):
    reading = encoded(LABELS)
    inner = html.escape(render(found(reading), "view=map&layer=2"))
    page = open_page(f'<iframe {sandbox} width="900" height="700" srcdoc="{inner}"></iframe>')
    frame = page.frames[1]
    frame.select_option("[data-name=head]", "3")
    assert_shown(cells(frame), reading.maps[1].weights[2])
    steps = page.evaluate("history.length")
    frame.click("#views [value=lines]")
    assert frame.get_attribute("body", "data-view") == "lines"
    assert page.evaluate("history.length") == steps
    assert "#" not in page.url
