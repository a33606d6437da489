"""Pages as a reader meets them: one file, alone in a folder, in a browser that is offline."""

import shutil

import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
AWKWARD = "</script><!--<b>\"&amp;'$x^$<script>throw(1)</script>漢字{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def open_page(browser, tmp_path):
    """Open some HTML. A request or a script error fails the test."""
    faults, contexts = [], []

    def open_page(html, fragment="", **options):
        file = tmp_path / f"page-{len(contexts)}.html"
        file.write_text(html, encoding="utf-8")
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("request", lambda sent: sent.url == file.as_uri() or faults.append(sent.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.goto(file.as_uri() + (fragment and f"#{fragment}"))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
