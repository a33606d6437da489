"""What a user may say about training: as flags, as keyword arguments or in a TOML file."""

import os
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from regard.core.arguments import check_choice, check_count, check_fraction, check_positive
from regard.data.documents import Unit
from regard.data.sources import Source, rereadable
from regard.data.tables.numerals import DECIMALS
from regard.data.text import read_lines
from regard.data.vocabulary import SMALLEST
from regard.errors import RegardError, unknown
from regard.training.board import require_tensorboard
from regard.training.placement import DeviceName
from regard.training.precision import Precision
from regard.training.recipe import OptimizerName

Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Tokens = Literal["characters", "subwords"]
Counts = int | str | Sequence[int]
FILE_SETTINGS = ("data", "valid", "test", "split", "vocabulary")  # Of the tasks that read text.
MOST_IN_A_BATCH = 20_000_000  # Tokens, or examples.
_MOST_SUBWORDS = 1_000_000  # The learner sets room aside for them all before it begins.
# A flag overrides its own setting in a file, and these too.
_RIVALS = {"steps": ["minutes"], "minutes": ["steps"], "lr": ["rates", "trial"], "rates": ["lr"]}


@dataclass(frozen=True)
class Options:
    """None stands for a default, which the task chooses from the corpus."""

    data: Files | None = None
    valid: Files | None = None
    test: Files | None = None
    columns: str | None = None
    split: str | Sequence[float] | None = None
    out: str | os.PathLike[str] | None = None
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    lr: float | None = None
    batch_size: int | None = None
    warmup: int | None = None
    easy_steps: int | None = None
    label_smoothing: float = 0.1
    weight_decay: float = 0.05
    clip: float = 1.0
    validations: int = 20
    average: int = 3
    patience: int | None = None
    vocabulary: int | None = None
    max_length: int = 256
    device: DeviceName = "auto"
    precision: Precision = "auto"
    optimizer: OptimizerName = "muon"
    shard: bool = False
    accumulate: int = 1
    recompute: bool = False
    tensorboard: bool = False
    beam: int = 5
    to: str | None = None
    prefix: str | None = None
    context: int | None = None
    tokens: Tokens | None = None
    documents: Unit = "files"
    pairs: Counts | None = None
    length: int | None = None
    keys: int | None = None
    rates: Sequence[float] | None = None
    trial: float | None = None
    sheet: str | None = None
    adversarial: float | None = None
    size: int | str | None = None
    shift: float | None = None
    flip: bool = False
    frames: int | None = None
    directed: bool = False
    lookback: int | None = None
    horizon: int | None = None
    dates: str | None = None
    gaps: str | None = None
    repeats: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        def named(*names: str) -> dict[str, Any]:
            return {name: getattr(self, name) for name in names}

        owner = "Training"
        check_count(owner, **named("steps", "validations", "average", "patience"))
        check_count(owner, most=MOST_IN_A_BATCH, batch_size=self.batch_size)
        check_count(owner, **named("beam", "length", "keys", "frames"))
        check_count(owner, **named("lookback", "horizon", "accumulate"))
        check_choice(owner, (True, False), **named("directed", "flip", "shard", "recompute"))
        check_choice(owner, (True, False), tensorboard=self.tensorboard)
        if self.tensorboard:
            require_tensorboard()
        check_count(owner, 0, **named("seed", "warmup", "easy_steps"))
        check_count(owner, 2, context=self.context)
        check_count(owner, 8, max_length=self.max_length)
        check_count(owner, SMALLEST, most=_MOST_SUBWORDS, vocabulary=self.vocabulary)
        check_positive(owner, **named("minutes", "lr", "clip", "trial"))
        check_fraction(owner, **named("label_smoothing", "weight_decay", "trial", "shift"))
        check_fraction(owner, adversarial=self.adversarial)
        check_choice(owner, get_args(Precision), precision=self.precision)
        check_choice(owner, get_args(OptimizerName), optimizer=self.optimizer)
        check_choice(owner, get_args(Tokens), tokens=self.tokens)
        check_choice(owner, get_args(Unit), documents=self.documents)
        check_choice(owner, tuple(DECIMALS), decimal=self.decimal)
        if self.steps is not None and self.minutes is not None:
            raise RegardError("--steps and --minutes both set the length of a run. Give only one.")
        if self.pairs is not None:
            counts(self.pairs)
        self._check_sweep()
        if self.seed >= 2**32:
            raise RegardError(f"The seed must be below 2 ** 32, but is {self.seed}.")
        for name in ("data", "valid", "test"):
            paths(getattr(self, name), name)
        for name, kinds, example in (
            ("out", (str, os.PathLike), "runs/first"),
            ("columns", (str,), "english,french"),
            ("to", (str,), "de"),
            ("prefix", (str,), "summarize:"),
            ("sheet", (str,), "Sheet1"),
            ("dates", (str,), "day-first"),
            ("gaps", (str,), "skip"),
            ("repeats", (str,), "mean"),
            ("split", (str, list, tuple), "0.8,0.1,0.1"),
            ("size", (str, int), "96x128"),
        ):
            if (value := getattr(self, name)) is not None and not isinstance(value, kinds):
                raise RegardError(f"{name} takes text, as in {name}='{example}', not {value!r}.")

    def _check_sweep(self) -> None:
        if self.lr is not None and (self.rates is not None or self.trial is not None):
            raise RegardError("lr replaces the sweep that rates and trial set. Give only one.")
        if self.rates is None:
            return
        if not isinstance(self.rates, list | tuple) or len(self.rates) < 2 or None in self.rates:
            raise RegardError(
                f"rates takes two or more, as in rates=[0.003, 0.01], not {self.rates!r}. For "
                "one, use lr."
            )
        for rate in self.rates:
            check_positive("Training", rates=rate)


def counts(pairs: Counts) -> tuple[int, ...]:
    """The numbers of pairs, in rising order."""
    given = pairs.split(",") if isinstance(pairs, str) else pairs
    words = [str(n).strip() for n in (given if isinstance(given, Sequence) else [given])]
    if not words or not all(re.fullmatch(r"0*[1-9][0-9]{0,8}", word) for word in words):
        raise RegardError(
            f"pairs takes whole numbers, 1 or more, as in --pairs 4,16 or pairs=[4, 16], not "
            f"{pairs!r:.60}."
        )
    return tuple(sorted(set(map(int, words))))


def paths(files: Files | None, name: str = "data") -> list[str]:
    given = [] if files is None else files if isinstance(files, list | tuple) else [files]
    if not all(isinstance(file, str | os.PathLike) for file in given):
        raise RegardError(f"{name} takes file names, as in {name}='pairs.tsv', not {files!r:.60}.")
    return [str(file) for file in given]


def sources(options: Options) -> dict[str, list[Source]]:
    """The files of `data`, `valid` and `test`, where given, in a form that can be read twice."""
    given = {part: paths(getattr(options, part)) for part in ("data", "valid", "test")}
    return {part: list(map(rereadable, names)) for part, names in given.items() if names}


def gather(config: str | os.PathLike[str] | None, given: dict[str, Any]) -> dict[str, Any]:
    """The settings of a TOML file, if any, overridden by those given that are not None."""
    given = {
        name: value.item() if isinstance(value, np.generic) else value  # To be saved as JSON.
        for name, value in given.items()
        if value is not None
    }
    if config is None:
        return given
    try:
        table = tomllib.loads("\n".join(read_lines(Path(config))))
    except tomllib.TOMLDecodeError as error:
        raise RegardError(
            f"{config} is not valid TOML: {error}. Write lines like steps = 500."
        ) from None
    stored = {name.replace("-", "_"): value for name, value in table.items()}
    overridden = {rival for name in given for rival in _RIVALS.get(name, [])}
    return {name: value for name, value in stored.items() if name not in overridden} | given


def as_options(settings: dict[str, Any], also: Sequence[str] = ()) -> Options:
    """`also` names the settings that the caller has taken out, for the error's suggestions."""
    names = [field.name for field in fields(Options)]
    for name in settings:
        if name not in names:
            raise unknown("setting", name, [*names, *also])
    return Options(**settings)
