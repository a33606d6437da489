"""The report of a comparison, in a browser."""

import io

import pytest
from PIL import Image

from regard.errors import RegardError
from regard.report.comparison.page import render
from tests.browser import AWKWARD

LONG = "transformer(layers=2, dim=128, heads=4):rope+sliding-window({})"


@pytest.fixture
def show(open_page):
    """Open a report with every map drawn."""

    def show(results, **options):
        page = open_page(render(results)["report.html"], **options)
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        page.wait_for_function("!document.querySelector('heat-map:empty')")
        return page

    return show


def with_map(results, alignment, links=None):
    results["samples"] = [
        {
            "from": 3,
            "to": 10,
            "source": "s0 s1 s2 s3 s4",
            "reference": "r0 r1",
            "links": links,
            "outputs": [{"model": "gru", "text": "t0 t1 t2", "alignment": alignment}],
        }
    ]
    return results


def read(page, row, column):
    """Point where a row's label and a column's label meet, and return the value shown."""
    page.locator("heat-map").first.scroll_into_view_if_needed()
    y = page.locator(".rows text", has_text=row).first.bounding_box()
    x = page.locator(".columns text", has_text=column).first.bounding_box()
    page.mouse.move(x["x"] + x["width"] / 2, y["y"] + y["height"] / 2)
    return page.locator("heat-map output").first.inner_text()


def colours(page):
    """[row][column] of the 3 x 5 map: the colour on the screen, clear of any sign."""
    image = Image.open(io.BytesIO(page.locator("heat-map .cells").screenshot())).convert("RGB")
    cell = image.width / 5
    return [
        [image.getpixel((int((x + 0.5) * cell), int((y + 0.25) * cell))) for x in range(5)]
        for y in range(3)
    ]


@pytest.mark.pitfall("V1")
def test_the_page_draws_fully_with_no_request(show, make_up):
    page = show(make_up())
    assert page.locator(".chart svg:visible").count() == 3
    assert page.locator("heat-map svg:visible").count() == 10 * 4  # Three models and the links.
    assert page.get_by_text("has no attention").count() == 10


def test_a_name_may_break_at_its_joints_and_stays_text(make_up):
    page = render(make_up(["gru(dim=8,<b>):rope"], buckets=1))["report.html"]
    assert "<bdi>gru<wbr>(dim=8,<wbr>&lt;b&gt;):<wbr>rope</bdi>" in page


@pytest.mark.pitfall("V2")
def test_the_users_text_stays_text(show, make_up):

    def page_with(text):
        results = make_up([f"a{text}", f"b{text}"], buckets=1)
        results["data"] |= {"name": text, "dropped": {text: 1}}
        results["machine"]["processor"] = text
        results["notices"] = [text]
        for sample in results["samples"]:
            sample["source"] = sample["source"].replace("cat", text)
            sample["reference"] = sample["reference"].replace("chat", text)
            for output in sample["outputs"]:
                output["text"] = sample["reference"]
        return show(results)

    plain, page = page_with("plain"), page_with(AWKWARD)
    tags = "[...document.querySelectorAll('*:not(svg *)')].map(element => element.tagName)"
    assert page.evaluate(tags) == plain.evaluate(tags)
    assert page.locator("svg :is(script, b)").count() == 0
    assert AWKWARD in page.title()
    for place in ["h1", "#scores th", "#length text", ".sample dd", ".rows", ".columns", "li"]:
        assert any(AWKWARD in text for text in page.locator(place).all_text_contents()), place


@pytest.mark.pitfall("V5")
def test_a_cross_map_shows_each_weight_under_its_own_labels(show, make_up):
    weights = [[(1 + 5 * row + column) * 0.013 for column in range(5)] for row in range(3)]
    page = show(with_map(make_up(["gru"]), weights))

    assert page.locator(".rows text").all_text_contents() == ["t0", "t1", "t2"]
    assert page.locator(".columns text").all_text_contents() == ["s0", "s1", "s2", "s3", "s4"]
    brightness = [sum(colour) for row in colours(page) for colour in row]
    assert brightness == sorted(set(brightness), reverse=True)
    for y, row in enumerate(weights):
        for x, weight in enumerate(row):
            assert read(page, f"t{y}", f"s{x}") == f"t{y} ← s{x}: {weight:.3f}"


@pytest.mark.pitfall("V5")
def test_a_negative_weight_shows_its_sign(show, make_up):
    page = show(with_map(make_up(["gru"]), [[0.6, -0.6, 0, 0, 0]] + [[0.2] * 5] * 2))
    (red, _, blue), (negative_red, _, negative_blue) = colours(page)[0][:2]
    assert blue > red
    assert negative_red > negative_blue
    assert page.locator("heat-map .sign").count() == 1
    assert read(page, "t0", "s1") == "t0 ← s1: −0.600"
    assert page.get_by_text("Negative weights are").is_visible()


@pytest.mark.pitfall("V5")
def test_true_links_are_the_map_of_the_reference(show, make_up):
    page = show(with_map(make_up(["gru"]), None, links=[[4, 0], [0, 1]]))
    assert read(page, "r0", "s4") == "r0 ← s4: 1.000"
    assert read(page, "r0", "s1") == "r0 ← s1: 0.000"


@pytest.mark.pitfall("V5")
def test_a_map_that_does_not_fit_its_words_is_refused(make_up):
    with pytest.raises(RegardError, match="3 row labels and 5 column labels"):
        render(with_map(make_up(["gru"]), [[0.3] * 3] * 5))


def test_a_map_can_be_read_from_the_keyboard(show, make_up):
    page = show(with_map(make_up(["gru"]), [[0] * 5, [0, 0.25, 0, 0, 0], [0] * 5]))
    page.locator("heat-map .frame").focus()
    for key in ["ArrowUp", "ArrowDown", "ArrowRight"]:
        page.keyboard.press(key)
    assert page.locator("heat-map output").inner_text() == "t1 ← s1: 0.250"


def test_a_saved_chart_is_the_standalone_file(show, make_up):
    page = show(make_up(buckets=2))
    with page.expect_download() as download:
        page.get_by_text("Save as SVG").first.click()
    assert download.value.suggested_filename == "length.svg"
    assert download.value.path().read_text("utf-8") == render(make_up(buckets=2))["length.svg"]


def test_a_large_comparison_fits_a_narrow_dark_window(show, make_up):
    results = make_up([LONG.format(window) for window in range(10)], buckets=7, seeds=2)
    results["samples"] = results["samples"][-2:]
    page = show(results, viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    ink = page.locator(".chart text").last.evaluate("text => getComputedStyle(text).fill")
    assert ink != "rgb(27, 31, 36)"


def test_the_largest_page_is_a_few_megabytes(make_up):
    results = make_up([f"model-{index}" for index in range(10)], buckets=7)
    assert len(render(results)["report.html"].encode()) < 3e6


def test_an_empty_output_is_said_to_be_empty(make_up):
    results = with_map(make_up(["gru"]), [])
    results["samples"][0]["outputs"][0]["text"] = ""
    html = render(results)["report.html"]
    assert "Empty output" in html
    assert "wrote nothing" in html


def test_undecodable_file_names_can_be_written(make_up):
    results = make_up(["gru"], buckets=1)
    results["data"]["name"] = "caf\udce9\x00.tsv"
    for text in render(results).values():
        assert "caf\ufffd\ufffd.tsv".encode() in text.encode()


def test_a_single_training_has_no_page(make_up):
    results = make_up(["gru"])
    del results["models"]
    with pytest.raises(RegardError, match="regard compare"):
        render(results)


def test_a_recall_page_shows_accuracy_state_and_sweep_in_a_narrow_window(show, recalled):
    page, run = show(recalled, viewport={"width": 360, "height": 700}), recalled["runs"][0]
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for section, cell in {
        "pairs": f"{run['by_pairs'][1]['accuracy']:.3f}",
        "state": "1.54 kB",
        "sweep": f"{min(trial['valid_loss'] for trial in run['sweep']):.3f}*",
    }.items():
        assert cell in page.locator(f"#{section} tbody tr").first.inner_text()
        assert page.locator(f"nav a[href='#{section}']").count() == 1
    for section in ("pairs", "state"):
        assert page.locator(f"#{section} .chart svg").bounding_box()["height"] > 200


def test_a_recall_page_without_a_sweep_names_its_rate(recalled):
    runs = [run | {"lr": 0.5, "sweep": []} for run in recalled["runs"]]
    html = render(recalled | {"runs": runs})["report.html"]
    assert "0.5 for every model" in html
    assert "sweep" not in html
