"""Pages that hold charts, which follow the reader's theme and can be saved as they were drawn."""

import base64
import re

from markupsafe import Markup

from regard.report import palette, templates


def fill(template: str, svgs: dict[str, str], **values: object) -> str:
    """A page from `assets/`, which may show any of these charts by its file's name."""
    drawn = {name: (Markup(_inline(svg)), _address(svg)) for name, svg in svgs.items()}
    return templates.fill(template, charts=drawn, palette=palette, **values)


def _inline(svg: str) -> str:
    """A standalone chart as an element of a page, in the colours of the page's theme."""

    def recolour(tag: re.Match[str]) -> str:
        return re.sub(r"(?<=: )#[0-9a-f]{6}\b", lambda colour: palette.themed(colour[0]), tag[0])

    # Only tags are touched: a name that looks like a colour lies between them, escaped.
    return re.sub(r"<[^>]+>", recolour, svg)


def _address(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
