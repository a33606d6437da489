"""What `inspect` returns for a picture, a clip, a node or a series."""

import html
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rich.console import RenderableType
from torch import Tensor

from regard.training import files

_FRAME_HEIGHT = 760


@dataclass(frozen=True)
class Exhibit:
    """A page of a model's attention on one input, with the numbers behind it."""

    result: str  # What the model made of the input.
    weights: Mapping[str, Tensor] = field(repr=False)  # As applied, by the layer's name.
    facts: Mapping[str, Any] = field(repr=False)  # What `json` holds, besides its format.
    page: str = field(repr=False)
    summary: RenderableType = field(repr=False)  # For a terminal.

    def html(self) -> str:
        """One file that needs no network."""
        return self.page

    def json(self) -> str:
        content = {"format": 1, "result": self.result, **self.facts}
        return json.dumps(content, allow_nan=False, default=Tensor.tolist) + "\n"

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Writes the page."""
        files.write(Path(path), self.page)
        return Path(path)

    def _repr_html_(self) -> str:
        style = f"width: 100%; height: {_FRAME_HEIGHT}px; border: 0"
        page = html.escape(self.page)
        return f'<iframe title="Attention" style="{style}" srcdoc="{page}"></iframe>'
