"""The arguments and flags that several commands share."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from regard.cli import completion
from regard.cli.completion import Completer, one_of
from regard.cli.program import Heading

if TYPE_CHECKING:
    from regard.training.placement import Placement


def flag(
    metavar: str,
    text: str,
    *names: str,
    under: Heading = Heading.OPTIONS,
    offers: Completer | None = None,
) -> Any:
    """A flag that takes a value. Without `names`, it is named after its parameter."""
    return Option(*names, metavar=metavar, help=text, rich_help_panel=under, autocompletion=offers)


def switch(name: str, text: str, under: Heading = Heading.OPTIONS) -> Any:
    return Option(name, help=text, rich_help_panel=under, show_default=False)


def argument(metavar: str, text: str, offers: Completer | None = None) -> Any:
    return Argument(metavar=metavar, help=text, show_default=False, autocompletion=offers)


def _load_plugins(ctx: Context, files: list[str] | None) -> list[str] | None:
    """Runs as the flags are read, so only a command that starts processes needs the files."""
    for file in [] if ctx.resilient_parsing else files or []:  # A tab must run no one's code.
        from regard.catalog import plugins

        plugins.load(file)
    return files


_TASKS = "translation (default), language, recall, sentiment, image, video, graph or forecast"
_RUN = "A run folder, or a published model's name or folder, such as google-t5/t5-small."
_MODEL = (
    "architecture[(settings)][:spec], such as gru:bahdanau or 'gpt(layers=2):alibi'. For recall, "
    "a spec alone stands for gpt:spec. Or RUN[:spec]: a run folder or a published model."
)
_DATA = (
    "A file, a folder, an hf://datasets/... path, or a public set to download: multi30k, "
    "shakespeare or etth1. For translation, a table or a memory of pairs, or twice for two aligned "
    "files, source first. For language, text. For sentiment and forecast, a table. For image and "
    "video, a folder for each class, or arrays. For graph, a folder, or nodes and then edges."
)

Task = Annotated[str, argument("TASK", f"{_TASKS}.", completion.task)]
ModelsTask = Annotated[
    str | None, argument("TASK", f"{_TASKS}; or that of a RUN.", completion.task)
]
Run = Annotated[str, argument("RUN", _RUN)]
Models = Annotated[
    list[str] | None, flag("MODEL", _MODEL, "--model", "-m", offers=completion.model)
]
Attention = Annotated[
    str | None,
    flag(
        "SPEC",
        "A mechanism for the same weights, such as 'sliding-window(64)'.",
        offers=completion.spec,
    ),
]
Config = Annotated[Path | None, flag("FILE.toml", "Settings, which these flags override.")]
Out = Annotated[Path | None, flag("DIR", "The folder. Default: under runs/, named by settings.")]
Json = Annotated[bool, switch("--json", "Print JSON instead of a table.")]
Plugin = Annotated[
    list[str] | None,
    Option(
        metavar="FILE",
        help="A Python file that registers mechanisms of your own.",
        callback=_load_plugins,
        rich_help_panel=Heading.GENERAL,
    ),
]

_data = partial(flag, under=Heading.DATA)
_source = partial(_data, "DATA", offers=completion.data)
Data = Annotated[list[str] | None, _source(f"{_DATA} Default: generated data.", "--data")]
Given = Annotated[list[str] | None, _source(f"{_DATA} Recall and graph have their own.", "--data")]
Valid = Annotated[list[str] | None, _source("Validation data. Default: held out of --data.")]
Test = Annotated[list[str] | None, _source("Test data. Default: held out of --data.")]
Split = Annotated[str | None, _data("TRAIN,VALID,TEST", "Fractions, or rows or characters.")]
Vocabulary = Annotated[
    int | None, _data("N", "The most subwords to learn. Default: by the corpus.")
]
MaxLength = Annotated[
    int | None,
    _data(
        "N",
        "For translation and sentiment: the most tokens of a text, counting any end token. "
        "Default: 256.",
    ),
]

_reading = partial(flag, under=Heading.READING)
Columns = Annotated[
    str | None, _reading("A,B", "By name or from 1: SOURCE,TARGET or TEXT,LABEL or DATE,VALUE...")
]
Sheet = Annotated[str | None, _reading("NAME", "The sheet of a workbook.")]
Decimal = Annotated[
    str | None,
    _reading(
        "MARK",
        "point or comma: the decimal mark, where 1.234 could be either.",
        offers=one_of("point", "comma"),
    ),
]

_training = partial(flag, under=Heading.TRAINING)
Steps = Annotated[int | None, _training("N", "Steps for each model. Default: by the corpus.")]
Minutes = Annotated[float | None, _training("M", "Minutes for each model, in place of --steps.")]
Seed = Annotated[
    int | None, _training("S", "Seeds the weights, data order and dropout. Default: 0.")
]
Rate = Annotated[
    float | None,
    _training("X", "Peak learning rate. Default: by model and width; for recall, swept."),
]
Batch = Annotated[
    int | None, _training("N", "Examples in a batch; for translation and recall, tokens.")
]
Optimizer = Annotated[
    str | None, _training("NAME", "muon (default) or adamw.", offers=one_of("muon", "adamw"))
]
Board = Annotated[
    bool | None,
    switch("--tensorboard", "Log the curves to tensorboard/ in each run folder.", Heading.TRAINING),
]

_translation = partial(flag, under=Heading.TRANSLATION)
Beam = Annotated[
    int | None, _translation("N", "Hypotheses kept in search; 1 is greedy. Default: 5.")
]
To = Annotated[
    str | None,
    _translation("LANGUAGE", "For T5: fr (default), de or ro.", offers=one_of("fr", "de", "ro")),
]
Prefix = Annotated[
    str | None, _translation("TEXT", "For T5: any other task, such as 'summarize:'.")
]

_language = partial(flag, under=Heading.LANGUAGE)
ContextLength = Annotated[int | None, _language("N", "Tokens in a sequence.")]
Tokens = Annotated[
    str | None,
    _language("KIND", "characters (default) or subwords.", offers=one_of("characters", "subwords")),
]
Documents = Annotated[
    str | None,
    _language(
        "UNIT",
        "files (default), paragraphs or lines.",
        offers=one_of("files", "paragraphs", "lines"),
    ),
]
Chat = Annotated[
    bool | None,
    switch(
        "--chat/--no-chat",
        "Answer, or continue. Default: an instruct model answers.",
        Heading.LANGUAGE,
    ),
]
System = Annotated[str | None, _language("TEXT", "A chat's system message.")]

_recall = partial(flag, under=Heading.RECALL)
Pairs = Annotated[str | None, _recall("N,N...", "Key-value pairs in an example.")]
Length = Annotated[int | None, _recall("N", "Tokens in an example. Default: 3 for each pair.")]

_pictures = partial(flag, under=Heading.PICTURES)
Size = Annotated[str | None, _pictures("N|RxC", "Pixels to scale pictures to.")]
Frames = Annotated[int | None, _pictures("N", "Frames taken evenly from each clip.")]
Shift = Annotated[float | None, _pictures("X", "Train on copies moved by up to this share.")]
Flip = Annotated[bool | None, switch("--flip", "Train on mirror images too.", Heading.PICTURES)]

Graph = Annotated[
    list[str] | None,
    flag("DATA", "Another graph than the run's own.", "--data", under=Heading.GRAPH),
]
Directed = Annotated[
    bool | None, switch("--directed", "An edge runs only from source to target.", Heading.GRAPH)
]

_forecast = partial(flag, under=Heading.FORECAST)
Lookback = Annotated[int | None, _forecast("N", "The steps that a model reads.")]
Horizon = Annotated[int | None, _forecast("N", "The steps that it predicts.")]
Dates = Annotated[
    str | None,
    _forecast(
        "HOW",
        "day-first, month-first, year-first, steps, a format or a time zone.",
        offers=one_of("day-first", "month-first", "year-first", "steps"),
    ),
]
Gaps = Annotated[
    str | None,
    _forecast(
        "RULE", "carry values over missing steps, or skip them.", offers=one_of("carry", "skip")
    ),
]
Repeats = Annotated[
    str | None,
    _forecast(
        "RULE",
        "first, last, mean or sum of one date's rows.",
        offers=one_of("first", "last", "mean", "sum"),
    ),
]

_hardware = partial(flag, under=Heading.HARDWARE)
Device = Annotated[
    str | None,
    _hardware(
        "DEVICE",
        "cpu, cuda or cuda:N. Default: auto, a GPU if any.",
        "--device",
        offers=one_of("auto", "cpu", "cuda"),
    ),
]
Precision = Annotated[
    str | None,
    _hardware(
        "FORMAT",
        "Of products: float32 or bfloat16. Default: auto, by the device.",
        offers=one_of("auto", "float32", "bfloat16"),
    ),
]
Int8 = Annotated[
    bool,
    switch(
        "--int8",
        "Multiply in 8 bits, nearly as exactly. It speeds up wide models, on the native kernels.",
        Heading.HARDWARE,
    ),
]
Accumulate = Annotated[int | None, _hardware("N", "Take a batch in N passes, for less memory.")]
Recompute = Annotated[
    bool | None,
    switch("--recompute", "Run each block again in backward, for less memory.", Heading.HARDWARE),
]
Shard = Annotated[
    bool | None,
    switch("--shard", "Under torchrun: share the weights out among the ranks.", Heading.HARDWARE),
]
Timeout = Annotated[
    float | None, _hardware("SECONDS", "Under torchrun: the longest wait for a rank. Default: 600.")
]

# How files are read.
READING = {
    "columns": Columns,
    "sheet": Sheet,
    "decimal": Decimal,
    "directed": Directed,
    "dates": Dates,
    "gaps": Gaps,
    "repeats": Repeats,
}
# How their content is made into examples.
SHAPING = {"documents": Documents, "pairs": Pairs, "length": Length, "size": Size, "frames": Frames}
TRAINING = {
    "out": Out,
    "config": Config,
    "data": Data,
    "valid": Valid,
    "test": Test,
    "split": Split,
    "vocabulary": Vocabulary,
    "max_length": MaxLength,
    "steps": Steps,
    "minutes": Minutes,
    "seed": Seed,
    "lr": Rate,
    "batch_size": Batch,
    "optimizer": Optimizer,
    "tensorboard": Board,
    "beam": Beam,
    "to": To,
    "prefix": Prefix,
    "context": ContextLength,
    "tokens": Tokens,
    "lookback": Lookback,
    "horizon": Horizon,
    **SHAPING,
    "shift": Shift,
    "flip": Flip,
    **READING,
    "device": Device,
    "precision": Precision,
    "accumulate": Accumulate,
    "recompute": Recompute,
    "timeout": Timeout,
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
