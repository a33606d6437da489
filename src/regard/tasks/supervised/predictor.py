"""A trained model that takes the user's own kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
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
    def of(cls, logits: Tensor, labels: Sequence[str]) -> Self:
        p = logits.float().softmax(0)
        return cls(labels[int(p.argmax())], dict(zip(labels, p.tolist(), strict=True)))


@dataclass(frozen=True)
class Table:
    """What `regard predict` writes."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    records: Sequence[Mapping[str, Any]] | None = None  # For JSON Lines, if not header to cell.
    headed: bool = False  # Whether cells between tabs have the header too. CSV always has it.
    spec: str = ".4f"  # The format of a float.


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
        check_count("The request", top_k=self.top_k, layer=self.layer, head=self.head)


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
