"""The commands that train models, score them, and show their data."""

from typing import TYPE_CHECKING, Annotated, Any, cast

from regard.cli import flags
from regard.cli.flags import flag, switch
from regard.cli.output import print_result
from regard.cli.program import Heading, command
from regard.errors import RegardError
from regard.results import Results

if TYPE_CHECKING:
    from regard.studies.outcome import Outcome


@command(
    Heading.STUDY,
    "regard compare",
    "regard compare --data multi30k -m gru -m gru:bahdanau -m transformer --minutes 5",
    "regard compare language --data book.txt -m gpt:rope -m gpt:alibi --seeds 3",
    "regard compare recall -m scaled-dot -m kimi-delta",
)
@flags.also(flags.TRAINING)
def compare(
    task: flags.ModelsTask = None,
    models: flags.Models = None,
    seeds: Annotated[int | None, flag("K", "Seeds for each model. Default: 1.")] = None,
    match_parameters: Annotated[
        bool | None, switch("--match-parameters", "Give every model the first one's size.")
    ] = None,
    plugin: flags.Plugin = None,
    **settings: Any,
) -> None:
    """Train models on equal terms, and report how they differ.

    Give -m once for each model. With none: gru, gru:bahdanau, gru:luong-general and transformer;
    for language, gpt with three position schemes, lstm, gru and conv; for recall, scaled-dot, gru,
    linear, gated-deltanet, kimi-delta and hybrid; for any other task, its attention models and the
    baselines without. Repeat a command to resume it; add a model, and only that one is trained.

    Models named RUN[:spec] are scored on --data with no training, unless --steps or --minutes says
    how long to fine-tune each.
    """
    from regard.studies.compare import compare

    outcome = compare(task, models, seeds=seeds, match_parameters=match_parameters, **settings)
    _print_tables(outcome)
    print(f"\nReport: {outcome.folder / 'report.html'}")


@command(
    Heading.STUDY,
    "regard train --data train.en --data train.fr -m transformer:rope --out runs/first",
    "regard train language --data shakespeare -m 'gpt(layers=4):alibi' --steps 2000",
    "regard train forecast --data etth1 --horizon 96",
    "regard train --from distilbert/distilgpt2 --data book.txt --steps 200",
)
@flags.also(flags.TRAINING | {"shard": flags.Shard})
def train(
    task: flags.ModelsTask = None,
    models: flags.Models = None,
    from_: Annotated[
        str | None, flag("RUN", "A run or published model to fine-tune.", "--from")
    ] = None,
    attention: flags.Attention = None,
    plugin: flags.Plugin = None,
    **settings: Any,
) -> None:
    """Train one model, or fine-tune one, and score it.

    Repeat a command to resume it.
    """
    model, *others = models or (None,)
    if others:
        raise RegardError("train takes one model. For several, use regard compare.")
    from regard.studies.train import train

    outcome = train(task, model, from_=from_, attention=attention, **settings)
    _print_tables(outcome)
    print(f"\nRun: {outcome.folder}")


@command(
    Heading.STUDY,
    "regard evaluate runs/first --data test.en --data test.fr",
    "regard evaluate distilbert/distilgpt2 --data book.txt --attention 'sliding-window(64)' --json",
)
@flags.also(flags.READING)
def evaluate(
    run: flags.Run,
    data: flags.Given = None,
    attention: flags.Attention = None,
    batch_size: Annotated[int | None, flag("N", "Sentences, windows or examples at once.")] = None,
    beam: flags.Beam = None,
    to: flags.To = None,
    prefix: flags.Prefix = None,
    context: flags.ContextLength = None,
    pairs: flags.Pairs = None,
    length: flags.Length = None,
    device: flags.Device = None,
    precision: flags.Precision = None,
    int8: flags.Int8 = False,
    as_json: flags.Json = False,
    plugin: flags.Plugin = None,
    **reading: Any,
) -> None:
    """Score a trained model on any data of its task."""
    settings = dict(locals(), **reading)
    del settings["plugin"], settings["as_json"], settings["reading"]
    from regard.report.comparison import terminal
    from regard.studies.evaluate import evaluate

    result = evaluate(**settings)
    print_result(result if as_json else None, terminal.evaluation(result))


@command(
    Heading.STUDY,
    "regard data translation --data pairs.tsv",
    "regard data sentiment --data reviews.csv --columns review,stars --dump",
)
@flags.also(flags.SHAPING | flags.READING)
def data(
    task: flags.Task = "translation",
    data: flags.Data = None,
    dump: Annotated[bool, switch("--dump", "Print the rows as JSON Lines.")] = False,
    plugin: flags.Plugin = None,
    **settings: Any,
) -> None:
    """Show what is read from the data, and what is dropped.

    The recall task reads nothing, and shows its test examples.
    """
    from regard.studies.data import data_lines

    for line in data_lines(task, dump, data=data, **settings):
        print(line)


def _print_tables(outcome: "Outcome") -> None:
    from regard.report.comparison import terminal

    print_result(None, terminal.tables(cast(Results, outcome)))
