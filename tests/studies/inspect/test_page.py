"""The page draws what real models give it."""

import re
from pathlib import Path

import pytest

import regard
from tests.browser import browser, open_page  # noqa: F401
from tests.studies.inspect.test_maps import translator, writer

pytestmark = pytest.mark.filterwarnings("ignore::regard.RegardWarning")


@pytest.mark.parametrize(
    ("build", "name", "views"),
    [
        (translator, "gru:bahdanau", 9),
        (translator, "gru", 2),
        (writer, "gpt:hybrid", 9),
    ],
)
def test_every_view_draws_in_a_notebooks_frame(open_page, build, name, views):  # noqa: F811
    target = ["é漢", "un chat"] if build is translator else None
    found = regard.inspect(build(name), "a <b> 🙂", "a cat\tsat", target=target)
    frame = open_page(f'<meta charset="utf-8">{found._repr_html_()}').frame_locator("iframe")
    tabs = frame.locator("#views button").all()
    assert len(tabs) == views
    for tab in tabs:
        tab.dispatch_event("click")
        assert tab.get_attribute("aria-current") == "true"
        assert frame.locator("#panels > *").count()


def test_each_picture_of_the_guide_has_the_line_that_opens_its_view():
    guide = (Path(__file__).parents[3] / "docs" / "guide.md").read_text("utf-8")
    pictures = re.findall(r"\(figures/guide-(\w+)\.", guide)
    assert pictures
    assert re.findall(r'\.save\("(\w+)\.html", "view=', guide) == pictures
