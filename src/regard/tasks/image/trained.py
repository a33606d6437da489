"""A model that labels pictures or clips, with what it needs to read them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, final

import numpy as np
import torch
from torch import Tensor, nn

from regard.core.arguments import check_count
from regard.data.pictures.album import Pixels
from regard.data.pictures.arrays import orders_of
from regard.data.pictures.stills import Unreadable
from regard.data.pictures.unlabelled import Given, as_given, given_in
from regard.errors import RegardError, warn
from regard.tasks.image.encoding import Encoding
from regard.tasks.image.examples import at_once
from regard.tasks.supervised.predictor import Prediction, Predictor, Request, Table

_MOST_COLUMNS, _TOP = 10, 5
_NAMED = 3  # Files, for each reason.


@final
class PictureModel(Predictor):
    """A loaded model of pictures or clips. It offers `predict` and `labels`."""

    takes = ("top_k",)

    def __init__(self, network: nn.Module, encoding: Encoding) -> None:
        super().__init__()
        self.network, self.encoding, self.labels = network, encoding, encoding.labels
        self.task = "video" if encoding.canvas.of_clips else "image"
        self.eval()

    def predict(
        self, inputs: Any, batch_size: int | None = None, *, top_k: int | None = None
    ) -> list[Prediction]:
        """A prediction for each path, PIL image or array. A clip may also be a list of frames.

        A file that cannot be read gets an empty prediction and a warning. With `top_k`, only so
        many probabilities are kept, from the largest down.
        """
        check_count("predict", batch_size=batch_size, top_k=top_k)
        canvas = self.encoding.canvas
        is_stack = isinstance(inputs, np.ndarray | Tensor) and bool(
            orders_of(inputs.shape[1:], canvas.of_clips)
        )
        if not is_stack and not isinstance(inputs, list | tuple):
            raise RegardError(
                f"predict takes a list of {canvas.noun}s: paths, PIL images or arrays. For one, "
                "write predict([it])."
            )
        given = (as_given(each, f"Input {n}", canvas) for n, each in enumerate(inputs, 1))
        return [found for _, found in self._predictions(given, batch_size, top_k)]

    def table(self, source: str, request: Request) -> Table:
        """A column for each class if they are few, and otherwise the likeliest in order."""
        top_k = request.top_k or (None if len(self.labels) <= _MOST_COLUMNS else _TOP)
        given = given_in(source, self.encoding.canvas)
        found = self._predictions(given, request.options.batch_size, top_k)
        return Table.of_labels("file", found, self.labels, top_k)

    def inputs(self, pixels: Sequence[Pixels]) -> Tensor:
        """What the network takes, from examples that fit the canvas."""
        device = next(self.network.parameters()).device
        return self.encoding.standardised(torch.from_numpy(np.stack(pixels)).to(device))

    def _predictions(
        self, given: Iterable[Given], batch_size: int | None, top_k: int | None
    ) -> Iterator[tuple[str, Prediction]]:
        if not self.labels:
            raise RegardError(
                f"{self.name} has no classes to predict. Teach it some with `regard train image "
                "--from`, or look at its attention with `regard inspect`."
            )
        unread: dict[str, list[str]] = defaultdict(list)
        batch: list[tuple[str, Pixels | None]] = []
        for each in given:
            try:
                batch.append((each.name, self.encoding.canvas.fit(each.frames())))
            except Unreadable as reason:
                batch.append((each.name, None))
                unread[str(reason)].append(each.name)
            if len(batch) == (batch_size or at_once(self.encoding)):
                yield from self._answer(batch, top_k)
                batch = []
        yield from self._answer(batch, top_k)
        unread.pop("blank", None)
        if unread:
            warn(f"No prediction for {named(unread)}.")

    @torch.no_grad()
    def _answer(
        self, batch: list[tuple[str, Pixels | None]], top_k: int | None
    ) -> list[tuple[str, Prediction]]:
        read = [pixels for _, pixels in batch if pixels is not None]
        logits = iter(self.network(self.inputs(read)) if read else ())
        return [
            (
                name,
                Prediction() if pixels is None else Prediction.of(next(logits), self.labels, top_k),
            )
            for name, pixels in batch
        ]


def named(files: Mapping[str, Sequence[str]]) -> str:
    """Files by reason, as in "2 files (not found: a.png, b.png)"."""
    total = sum(map(len, files.values()))
    reasons = (
        f"{reason}: {', '.join(names[:_NAMED])}"
        + (f" and {len(names) - _NAMED:,} more" if names[_NAMED:] else "")
        for reason, names in files.items()
    )
    return f"{total:,} file{'s' * (total > 1)} ({'; '.join(reasons)})"
