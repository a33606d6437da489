"""The arguments and flags that several commands share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from regard.training.placement import Placement


def _flag(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, show_default=False)


def _load_plugins(files: list[str] | None) -> list[str] | None:
    """Runs as the flags are read, so only a command that starts processes needs the files."""
    for file in files or []:
        from regard.catalog import plugins

        plugins.load(file)
    return files


_DATA = (
    "For translation, a TSV or CSV file of pairs, or twice for two aligned files, source first. "
    "For language, a text file or a folder. For sentiment and forecast, a table. For image and "
    "video, a folder for each class, or arrays. For graph, a folder, or nodes and then edges."
)
_RUN = "A run folder, or a published model's name or folder, such as google-t5/t5-small."
_PLUGIN = "A Python file that registers mechanisms of your own."
_TASKS = "translation (default), language, recall, sentiment, image, video, graph or forecast"

Task = Annotated[str, Argument(metavar="TASK", help=f"{_TASKS}.", show_default=False)]
ModelsTask = Annotated[str | None, Argument(metavar="TASK", help=f"{_TASKS}; or that of a RUN.")]
Attention = Annotated[
    str | None, _flag("SPEC", "A mechanism for the same weights, such as 'sliding-window(64)'.")
]
Int8 = Annotated[bool, Option("--int8", help="Multiply in 8 bits: faster, and nearly as exact.")]
To = Annotated[str | None, _flag("LANGUAGE", "For T5: fr (default), de or ro.")]
Prefix = Annotated[str | None, _flag("TEXT", "For T5: any other task, such as 'summarize:'.")]
Run = Annotated[str, Argument(metavar="RUN", help=_RUN, show_default=False)]
Data = Annotated[list[str] | None, _flag("FILE", f"{_DATA} Default: generated data.")]
Given = Annotated[list[str] | None, _flag("FILE", f"{_DATA} Recall and graph have their own.")]
Graph = Annotated[list[str] | None, _flag("FILE", "For graph: another than the run's own.")]
Valid = Annotated[list[str] | None, _flag("FILE", "Validation data. Default: held out of --data.")]
Test = Annotated[list[str] | None, _flag("FILE", "Test data. Default: held out of --data.")]
Columns = Annotated[
    str | None, _flag("A,B", "By name or from 1: SOURCE,TARGET or TEXT,LABEL or DATE,VALUE...")
]
Split = Annotated[str | None, _flag("TRAIN,VALID,TEST", "Fractions, or rows or characters.")]
Steps = Annotated[int | None, _flag("N", "Training steps for each model. Default: by the corpus.")]
Minutes = Annotated[float | None, _flag("M", "Minutes of training for each model, not --steps.")]
Seed = Annotated[int | None, _flag("S", "Seeds the weights, data order and dropout. Default: 0.")]
Rate = Annotated[
    float | None, _flag("X", "Peak learning rate. Default: by model and width; for recall, swept.")
]
Batch = Annotated[
    int | None, _flag("N", "Examples in a training batch; for translation and recall, tokens.")
]
Context = Annotated[int | None, _flag("N", "For language: tokens in a sequence.")]
Tokens = Annotated[str | None, _flag("KIND", "For language: characters (default) or subwords.")]
Documents = Annotated[
    str | None, _flag("UNIT", "For language: files (default), paragraphs or lines.")
]
Pairs = Annotated[str | None, _flag("N,N...", "For recall: key-value pairs in an example.")]
Length = Annotated[int | None, _flag("N", "For recall: tokens in an example. Default: 3 a pair.")]
Sheet = Annotated[str | None, _flag("NAME", "The sheet of a workbook.")]
Size = Annotated[str | None, _flag("N|RxC", "For image and video: pixels to scale pictures to.")]
Frames = Annotated[int | None, _flag("N", "For video: frames taken evenly from each clip.")]
Shift = Annotated[
    float | None, _flag("X", "For image and video: train on copies moved by up to this share.")
]
Flip = Annotated[bool | None, Option("--flip", help="For image and video: train on mirror images.")]
Directed = Annotated[
    bool | None, Option("--directed", help="For graph: an edge runs only from source to target.")
]
Lookback = Annotated[int | None, _flag("N", "For forecast: the steps that a model reads.")]
Horizon = Annotated[int | None, _flag("N", "For forecast: the steps that it predicts.")]
Dates = Annotated[
    str | None,
    _flag("HOW", "For forecast: day-first, month-first, year-first, steps, a format, a time zone."),
]
Gaps = Annotated[
    str | None, _flag("RULE", "For forecast: carry values over missing steps, or skip.")
]
Repeats = Annotated[
    str | None, _flag("RULE", "For forecast: first, last, mean or sum of one date.")
]
Config = Annotated[Path | None, _flag("FILE.toml", "Settings, which these flags override.")]
Out = Annotated[Path | None, _flag("DIR", "The folder. Default: under runs/, named by settings.")]
Beam = Annotated[int, Option(metavar="N", help="Hypotheses kept in search; 1 is greedy.")]
Sentences = Annotated[int, Option(metavar="N", help="Sentences translated at once.")]
Plugin = Annotated[
    list[str] | None,
    Option(metavar="FILE", help=_PLUGIN, show_default=False, callback=_load_plugins),
]
Device = Annotated[str | None, _flag("DEVICE", "cpu, cuda or cuda:N. Default: auto, a GPU if any.")]
Precision = Annotated[
    str | None, _flag("FORMAT", "Of products: float32 or bfloat16. Default: auto, by the device.")
]
Shard = Annotated[
    bool | None, Option("--shard", help="Under torchrun: share the weights out among the ranks.")
]
Accumulate = Annotated[
    int | None, _flag("N", "Take each rank's part of a batch in N passes, for less memory.")
]
Recompute = Annotated[
    bool | None, Option("--recompute", help="Run each block again in backward, for less memory.")
]
Timeout = Annotated[
    float | None, _flag("SECONDS", "Under torchrun: the longest wait for a rank. Default: 600.")
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]

# How files are read.
READING = {
    "columns": Columns,
    "sheet": Sheet,
    "directed": Directed,
    "dates": Dates,
    "gaps": Gaps,
    "repeats": Repeats,
}
# How their content is made into examples.
SHAPING = {"documents": Documents, "pairs": Pairs, "length": Length, "size": Size, "frames": Frames}
TRAINING = {
    **{"data": Data, "valid": Valid, "test": Test, "split": Split, "steps": Steps},
    **{"minutes": Minutes, "seed": Seed, "lr": Rate, "batch_size": Batch, "config": Config},
    **{"out": Out, "context": Context, "tokens": Tokens, "to": To, "prefix": Prefix},
    **{"lookback": Lookback, "horizon": Horizon, "shift": Shift, "flip": Flip},
    **{"device": Device, "precision": Precision},
    **{"accumulate": Accumulate, "recompute": Recompute, "timeout": Timeout},
    **SHAPING,
    **READING,
}


def placement(device: str | None, precision: Any, int8: bool = False) -> "Placement":
    from regard.training.placement import Placement

    return Placement.for_use(device, precision, int8)


def also(group: dict[str, Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Gives a command these flags in place of its `**settings`, in which they then arrive."""

    def extend(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        kind = inspect.Parameter.KEYWORD_ONLY
        more = [inspect.Parameter(n, kind, default=None, annotation=a) for n, a in group.items()]
        command.__signature__ = inspect.Signature([*own, *more])
        command.__annotations__ = {p.name: p.annotation for p in (*own, *more)}
        return command

    return extend
