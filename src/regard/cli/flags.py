"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _flag(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, show_default=False)


_PAIRS = "A TSV or CSV file of pairs; or give it twice for two aligned files, source first."

Task = Annotated[str, Argument(metavar="TASK", help="The task: translation.")]
Suite = Annotated[str, Argument(metavar="SUITE", help="The cases to time: attention.")]
Run = Annotated[Path, Argument(metavar="RUN", help="A run folder.", show_default=False)]
Data = Annotated[list[str] | None, _flag("FILE", f"{_PAIRS} Default: the generated corpus.")]
Pairs = Annotated[list[str], _flag("FILE", _PAIRS)]
Valid = Annotated[list[str] | None, _flag("FILE", "Validation pairs. Default: held out of --data.")]
Test = Annotated[list[str] | None, _flag("FILE", "Test pairs. Default: held out of --data.")]
Columns = Annotated[str | None, _flag("SOURCE,TARGET", "A table's columns, by name or from 1.")]
Split = Annotated[str | None, _flag("TRAIN,VALID,TEST", "Row counts or fractions.")]
Steps = Annotated[int | None, _flag("N", "Training steps for each model. Default: by the corpus.")]
Minutes = Annotated[float | None, _flag("M", "Minutes of training for each model, not --steps.")]
Seed = Annotated[int | None, _flag("S", "Seeds the weights, data order and dropout. Default: 0.")]
Rate = Annotated[float | None, _flag("X", "Peak learning rate. Default: by model and width.")]
Tokens = Annotated[int | None, _flag("N", "Tokens in a training batch. Default: by the corpus.")]
Config = Annotated[Path | None, _flag("FILE.toml", "Settings, which these flags override.")]
Out = Annotated[Path | None, _flag("DIR", "The folder. Default: under runs/, named by settings.")]
Beam = Annotated[int, Option(metavar="N", help="Hypotheses kept in search; 1 is greedy.")]
Sentences = Annotated[int, Option(metavar="N", help="Sentences translated at once.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
