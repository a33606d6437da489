import base64
import re

import pytest
import torch
from PIL import Image

import regard
from regard.models.vision.views import Units, View
from regard.report.inspect import overlay
from tests.browser import AWKWARD, browser, open_page  # noqa: F401
from tests.pictures import noise, untrained

# ruff: noqa: F811
PATCHES, CELLS = Units(("class",), (2, 3)), Units(("class",), (2, 2, 3))


def layers(units=PATCHES, count=2, heads=2):
    scores = torch.randn(count, heads, len(units), len(units))
    return [View(f"layer {n}", w, units, units) for n, w in enumerate(scores.softmax(-1), 1)]


def shown(views, frames=None, text="a"):
    frames = frames or [Image.fromarray(noise(20, 30))]
    return overlay.Overlay(text, text, frames, "", {text: 1.0}, views, len(views) - 1, None)


def point(page, act, frame, row, column):
    sheet = page.locator("#laid .sheet").nth(frame)
    box = sheet.bounding_box()
    x, y = box["width"] * (column + 0.5) / 3, box["height"] * (row + 0.5) / 2
    getattr(sheet, act)(position={"x": x, "y": y})


def weight_at(page, *cell):
    point(page, "hover", *cell)
    return pytest.approx(float(page.inner_text("#readout").split(": ")[1]), abs=1e-4)


def test_the_page_shows_the_weights_of_the_chosen_layer_head_and_patch(open_page):
    first, second = views = layers()
    page = open_page(overlay.render(shown(views, text=AWKWARD)))
    assert page.inner_text("h1") == page.inner_text("#prediction bdi") == AWKWARD
    assert second.weights[:, 0, 6].mean().item() == weight_at(page, 0, 1, 2)
    page.select_option("[name=head]", "rollout")
    steps = [(view.weights.mean(0) + torch.eye(7)) / 2 for view in views]
    assert (steps[1] @ steps[0])[0, 2].item() == weight_at(page, 0, 0, 1)
    page.select_option("[name=layer]", index=0)
    page.click("#heads button >> nth=1")
    point(page, "click", 0, 1, 0)
    assert first.weights[1, 4, 3].item() == weight_at(page, 0, 0, 2)
    page.keyboard.press("ArrowRight")
    assert first.weights[1, 5, 1].item() == weight_at(page, 0, 0, 0)
    colours = page.evaluate(
        "[...document.querySelector('#laid canvas').getContext('2d').getImageData(0,0,3,2).data]"
    )
    brightest = torch.tensor(colours).view(6, 4).sum(1).argmax()
    assert brightest == first.weights[1, 5, 1:].argmax()


def test_each_frame_gets_the_cells_that_cover_it(open_page):
    (view,) = layers(CELLS, 1, 1)
    page = open_page(overlay.render(shown([view], [Image.fromarray(noise(20, 30))] * 4)))
    point(page, "click", 1, 0, 1)
    assert view.weights[0, 2, 1 + 6 + 3].item() == weight_at(page, 2, 1, 0)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("vit:perceiver", (3, 16, 16)),
        ("cnn:cbam + non-local", (3, 16, 16)),
        ("vit(layers=1):divided-space-time", (3, 2, 16, 16)),
    ],
)
def test_every_view_of_other_arrangements_draws(open_page, name, shape):
    found = regard.inspect(untrained(name, shape), noise(*shape[1:], 3))
    page = open_page(found.html())
    for layer in range(len(found.weights)):
        page.select_option("[name=layer]", index=layer)
        assert page.locator("#laid canvas, #named li").count() > 0
        assert not re.search("NaN|undefined", page.inner_text("main"))


def test_with_no_attention_the_page_has_the_picture_and_the_prediction(open_page):
    page = open_page(overlay.render(shown([])))
    assert page.locator("#plain img").count() == page.locator("#prediction li").count() == 1


def test_a_large_page_is_reduced_and_says_so(monkeypatch, open_page):
    views = layers(Units(("class",), (12, 12)), heads=4)
    rounded = overlay.render(shown(views))
    assert "is rounded" in rounded and "cannot be chosen" not in rounded
    monkeypatch.setattr(overlay, "_ROUNDED_UP_TO", 100_000)
    reduced = overlay.render(shown(views))
    assert len(reduced) < len(rounded) / 4
    page = open_page(reduced)
    assert "cannot be chosen" in page.inner_text("footer")
    assert page.locator("[name=query] option").all_inner_texts() == ["class", "all patches"]


def test_rollout_is_offered_only_for_weighted_means():
    (view,) = layers(count=1)
    assert overlay.rollouts([view])
    for weights in (-view.weights, 2 * view.weights):
        assert not overlay.rollouts([View("layer 1", weights, PATCHES, PATCHES)])


def test_a_photos_records_stay_out_of_the_page():
    photo = Image.fromarray(noise(200, 200, 3))
    photo.info["comment"] = b"taken at home"
    (encoded,) = re.findall(r'base64,([^"]+)', overlay.render(shown(layers(), [photo])))
    assert b"taken at home" not in base64.b64decode(encoded)
