"""Draws the pictures of docs/guide.md: each is a view of a page, saved by its own button."""

import shutil
import sys
from functools import cache
from pathlib import Path

from playwright.sync_api import sync_playwright

import regard

FIGURES = Path(__file__).parents[1] / "docs" / "figures"
T5, GPT2, BERT = "google-t5/t5-small", "distilbert/distilgpt2", "google-bert/bert-base-uncased"
SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MAT = "The cat sat on the mat."
IT = "The animal didn't cross the street because it was too {}."
ALIGNED = "view=map&layer=5&head=mean&words=1"

# Each file's model, inputs and view.
PICTURES = {
    "cat.svg": (T5, ("The cat sat.",), ALIGNED),
    "zone.svg": (T5, ("The agreement on the European economic zone was signed.",), ALIGNED),
    "token.svg": (BERT, (MAT,), "view=token&layer=1&head=1&query=sat"),
    "heads.png": (BERT, (MAT,), "view=grid"),
    "causal.svg": (GPT2, ("The cat sat on the",), "view=map&layer=6&head=mean"),
    "terrible.svg": (SST2, ("not too terrible",), "view=lines&layer=5&head=4&query=terrible"),
    "it.svg": (
        BERT,
        (IT.format("tired"), IT.format("wide")),
        "view=compare&layer=7&head=11&query=it&plain=1",
    ),
    "bank.svg": (
        BERT,
        ("He sat on the bank of the river.", "He put his money in the bank."),
        "view=similarity&against=other&query=bank&key=bank&plain=1",
    ),
    "teacher.svg": (
        BERT,
        ("The teacher who was teaching a difficult concept to the students smiled.",),
        "view=rank&query=smiled&key=teacher",
    ),
}


def main() -> None:
    if (chromium := shutil.which("chromium")) is None:
        sys.exit("The pictures are drawn by chromium, which is not on PATH. Install it.")
    inspect = cache(regard.inspect)
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        for name, (model, texts, view) in PICTURES.items():
            width = 1020 if "compare" in view else 900  # Its four panels then make a square.
            page = browser.new_page(offline=True, viewport={"width": width, "height": 900})
            page.set_content(inspect(model, *texts).html(f"{view}&theme=light"))
            if page.is_visible("#complaint"):
                sys.exit(f"{name}: {page.inner_text('#complaint')}")
            with page.expect_download() as download:
                page.click(f"#save-{name[-3:]}")
            download.value.save_as(FIGURES / f"guide-{name}")
            page.close()


if __name__ == "__main__":
    main()
