"""A trained model that takes the user's own kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import starmap
from typing import Any, ClassVar, Self

from torch import Tensor, nn

from regard.core.arguments import check_count
from regard.errors import RegardError
from regard.tasks.options import Options

Cell = str | int | float | None  # None is left blank.


@dataclass(frozen=True)
class Prediction:
    """For one input. It is empty if the input is blank, or has nothing to fill in."""

    label: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)  # Of every label.
    # For each mask, the likeliest words with their probabilities, from the likeliest down.
    words: list[dict[str, float]] = field(default_factory=list)

    @classmethod
    def of(cls, logits: Tensor, labels: Sequence[str], top_k: int | None = None) -> Self:
        """With `top_k`, it keeps only so many labels, from the likeliest down."""
        p = logits.float().softmax(0)
        shares = list(zip(labels, p.tolist(), strict=True))
        if top_k:
            shares = sorted(shares, key=lambda share: -share[1])[:top_k]
        return cls(labels[int(p.argmax())], dict(shares))


@dataclass(frozen=True)
class Table:
    """What `regard predict` writes. Its rows may be made as they are read, and then only once."""

    header: Sequence[str]
    rows: Iterable[Sequence[Cell]]
    records: Iterable[Mapping[str, Any]] | None = None  # For JSON Lines, in place of the rows.
    headed: bool = False  # Whether cells between tabs have the header too. CSV always has it.
    spec: str = ".4f"  # The format of a float.

    @classmethod
    def of_labels(
        cls,
        what: str,
        found: Iterable[tuple[str, Prediction]],
        labels: Sequence[str],
        top_k: int | None = None,
    ) -> Self:
        """`what` heads the inputs' names. Each label has a column, or with `top_k` each rank."""
        header = [what, "label", *labels]
        if top_k:
            ranks = ["", *(f" {n}" for n in range(2, min(top_k, len(labels)) + 1))]
            header = [what, *(f"{word}{n}" for n in ranks for word in ("label", "probability"))]

        def row(name: str, p: Prediction) -> list[Cell]:
            ranked: list[Cell] = [cell for pair in p.probabilities.items() for cell in pair]
            cells = [name, *(ranked if top_k else [p.label, *p.probabilities.values()])]
            return cells + [None] * (len(header) - len(cells))

        records = ({what: n, "label": p.label, "probabilities": p.probabilities} for n, p in found)
        return cls(header, starmap(row, found), records)


@dataclass(frozen=True)
class Request:
    """What `predict` or `inspect` was told, besides the model and its input."""

    options: Options = field(default_factory=Options)  # How files are read, and the batch's size.
    top_k: int | None = None
    rolling: bool = False
    at: str | None = None
    channel: str | None = None
    layer: int | None = None  # From 1.
    head: int | None = None

    def __post_init__(self) -> None:
        check_count("The prediction", top_k=self.top_k)
        check_count("inspect", layer=self.layer, head=self.head)


class Predictor(nn.Module, ABC):
    """It also has `predict`, whose arguments depend on the task."""

    # The fields of Request and of its options that it reads, besides batch_size, layer and head.
    takes: ClassVar[tuple[str, ...]] = ()
    task: str  # Its name.
    network: nn.Module
    labels: Sequence[str] = ()  # The classes, in the order of the network's outputs.
    name = "The model"

    @abstractmethod
    def table(self, source: str, request: Request) -> Table:
        """The predictions for a file or a folder. "-" is standard input."""

    def request(self, **given: Any) -> Request:
        """Refuses a setting that this kind of model would not read."""
        given = {name: x for name, x in given.items() if x is not None and x is not False}
        for name in given:
            if name not in (*self.takes, "batch_size", "layer", "head"):
                flag = f"--{name.replace('_', '-')}"
                raise RegardError(f"{flag} would do nothing for {self.name}. Leave it out.")
        own = {f.name: given.pop(f.name) for f in fields(Request) if f.name in given}
        return Request(Options(**given), **own)
