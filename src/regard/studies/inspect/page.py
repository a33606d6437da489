"""A page of `inspect` in a file, or in a notebook."""

import html
import os
from pathlib import Path

from regard.errors import RegardError
from regard.training import files

_FRAME_HEIGHT = 760  # Until the page sets its own.


def save_page(path: str | os.PathLike[str], page: str) -> Path:
    if (file := Path(path)).is_dir():
        raise RegardError(f"{file} is a folder. Name a file, such as {file / 'attention.html'}.")
    files.write(file, page)
    return file


def framed(page: str, model: str) -> str:
    """A frame keeps the page's style and keys apart from the notebook's."""
    return (
        f'<iframe title="Attention in {html.escape(model)}" '
        f'style="width: 100%; height: {_FRAME_HEIGHT}px; border: 0" '
        f'srcdoc="{html.escape(page)}"></iframe>'
    )
