"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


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
    "For language, a text file or a folder."
)
_RUN = "A run folder, or a published model's name or folder, such as google-t5/t5-small."
_PLUGIN = "A Python file that registers mechanisms of your own."

Task = Annotated[str, Argument(metavar="TASK", help="The task: translation, language or recall.")]
ModelsTask = Annotated[
    str | None,
    Argument(metavar="TASK", help="translation (default), language or recall; or that of a RUN."),
]
Attention = Annotated[
    str | None, _flag("SPEC", "A mechanism for the same weights, such as 'sliding-window(64)'.")
]
To = Annotated[str | None, _flag("LANGUAGE", "For T5: fr (default), de or ro.")]
Prefix = Annotated[str | None, _flag("TEXT", "For T5: any other task, such as 'summarize:'.")]
Run = Annotated[str, Argument(metavar="RUN", help=_RUN, show_default=False)]
Data = Annotated[list[str] | None, _flag("FILE", f"{_DATA} Default: the generated corpus.")]
Given = Annotated[list[str] | None, _flag("FILE", f"{_DATA} Recall takes none.")]
Valid = Annotated[list[str] | None, _flag("FILE", "Validation data. Default: held out of --data.")]
Test = Annotated[list[str] | None, _flag("FILE", "Test data. Default: held out of --data.")]
Columns = Annotated[str | None, _flag("SOURCE,TARGET", "A table's columns, by name or from 1.")]
Split = Annotated[str | None, _flag("TRAIN,VALID,TEST", "Fractions, or rows or characters.")]
Steps = Annotated[int | None, _flag("N", "Training steps for each model. Default: by the corpus.")]
Minutes = Annotated[float | None, _flag("M", "Minutes of training for each model, not --steps.")]
Seed = Annotated[int | None, _flag("S", "Seeds the weights, data order and dropout. Default: 0.")]
Rate = Annotated[
    float | None, _flag("X", "Peak learning rate. Default: by model and width; for recall, swept.")
]
Batch = Annotated[int | None, _flag("N", "Tokens in a training batch; for language, sequences.")]
Context = Annotated[int | None, _flag("N", "For language: tokens in a sequence.")]
Tokens = Annotated[str | None, _flag("KIND", "For language: characters (default) or subwords.")]
Documents = Annotated[
    str | None, _flag("UNIT", "For language: files (default), paragraphs or lines.")
]
Pairs = Annotated[str | None, _flag("N,N...", "For recall: key-value pairs in an example.")]
Length = Annotated[int | None, _flag("N", "For recall: tokens in an example. Default: 3 a pair.")]
Config = Annotated[Path | None, _flag("FILE.toml", "Settings, which these flags override.")]
Out = Annotated[Path | None, _flag("DIR", "The folder. Default: under runs/, named by settings.")]
Beam = Annotated[int, Option(metavar="N", help="Hypotheses kept in search; 1 is greedy.")]
Sentences = Annotated[int, Option(metavar="N", help="Sentences translated at once.")]
Plugin = Annotated[
    list[str] | None,
    Option(metavar="FILE", help=_PLUGIN, show_default=False, callback=_load_plugins),
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
