"""Writes docs/catalogue.md from the parts' own code."""

from pathlib import Path

import regard
from regard.core.heads import Storage
from regard.core.parts import Spec
from regard.report.describe.catalogue import page
from regard.studies.describe.about import about
from regard.studies.describe.picture import draw

PAGE = Path(__file__).parents[1] / "docs" / "catalogue.md"


def text() -> str:
    entries, pictures = [], {}
    for part in (entry.part() for entry in regard.mechanisms()):
        if (entry := about(part)).plugin:
            continue
        entries.append(entry)
        prunes = entry.axis == "connectivity" or (entry.axis == "domain" and not entry.module)
        if prunes or (isinstance(part, Storage) and part.drops_keys):
            pictures[entry.name] = draw(Spec() + part, entry.roles[0])
    return page(entries, pictures)


if __name__ == "__main__":
    PAGE.write_text(text(), "utf-8", newline="\n")
