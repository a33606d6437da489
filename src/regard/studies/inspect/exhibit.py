"""What `inspect` returns for a picture, a clip, a node or a series."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import RenderableType
from torch import Tensor

from regard.report.inspect.findings_json import FORMAT
from regard.studies.inspect.page import framed, save_page


class Exhibit:
    """A model's attention on one picture, clip, node or series.

    A notebook shows its page, and `rich.print` the summary that `regard inspect` prints.
    """

    def __init__(
        self,
        result: str,
        weights: Mapping[str, Tensor],
        facts: Mapping[str, Any],
        page: str,
        summary: RenderableType,
    ) -> None:
        self._result, self._weights = result, weights
        self._facts, self._page, self._summary = facts, page, summary

    @property
    def result(self) -> str:
        """What the model made of the input, in a line."""
        return self._result

    @property
    def weights(self) -> Mapping[str, Tensor]:
        """Each layer's weights as they were applied, by the layer's name."""
        return self._weights

    def html(self) -> str:
        """The page, as one file that needs no network."""
        return self._page

    def json(self) -> str:
        """What `regard inspect --json` writes."""
        content = {"format": FORMAT, "result": self.result, **self._facts}
        return json.dumps(content, allow_nan=False, default=Tensor.tolist) + "\n"

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Writes the page to this file, and returns its path."""
        return save_page(path, self._page)

    def _repr_html_(self) -> str:
        return framed(self._page, self._facts["model"])

    def __rich__(self) -> RenderableType:
        return self._summary

    def __repr__(self) -> str:
        return f"<Exhibit of {self._facts['model']}: {self.result}>"
