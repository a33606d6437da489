"""Draws the pictures of docs/guide.md, by running its examples.

figures/guide-NAME.svg is the view at which the guide's NAME.html opens, saved by the page's button.
"""

import re
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, sync_playwright

GUIDE = Path(__file__).resolve().parents[1] / "docs" / "guide.md"


def draw(browser: Browser, source: Path, picture: Path) -> None:
    page = browser.new_page(
        offline=True, color_scheme="light", viewport={"width": 900, "height": 900}
    )
    page.goto(source.as_uri())
    if page.get_attribute("body", "data-view") == "compare":
        page.set_viewport_size({"width": 1020, "height": 900})  # Its four panels make a square.
        page.reload()
    if page.is_visible("#complaint"):
        sys.exit(f"{source.name}: {page.inner_text('#complaint')}")
    with page.expect_download() as download:
        page.click(f"#save-{picture.suffix[1:]}")
    download.value.save_as(picture)
    page.close()


def main() -> None:
    if (chromium := shutil.which("chromium")) is None:
        sys.exit("The pictures are drawn by chromium, which is not on PATH. Install it.")
    text = GUIDE.read_text("utf-8")
    with TemporaryDirectory() as folder, chdir(folder):
        exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
        with sync_playwright() as driver:
            browser = driver.chromium.launch(executable_path=chromium)
            for picture, name in re.findall(r"\((figures/guide-(\w+)\.\w+)\)", text):
                draw(browser, Path(folder, f"{name}.html"), GUIDE.parent / picture)


if __name__ == "__main__":
    main()
