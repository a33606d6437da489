"""The commands. Each imports its work when it is called, so that --help answers at once."""

import json
from typing import TYPE_CHECKING, Annotated, Any, cast

from rich.console import Console, RenderableType
from typer import Argument, Option, Typer

from regard.cli import flags
from regard.errors import RegardError
from regard.results import Results

if TYPE_CHECKING:
    from regard.studies.outcome import Outcome

app = Typer(
    help="Attention mechanisms: train them, compare them on your own data, and time them.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_MODEL = (
    "architecture[(settings)][:spec], such as gru:bahdanau or gpt(layers=2):alibi. For recall, a "
    "spec alone stands for gpt:spec. Or RUN[:spec]: a run folder or a published model."
)
_PREDICTED = "Texts, a picture or a clip or a folder of them, nodes' ids, or a series."
Models = Annotated[list[str] | None, Option("--model", "-m", metavar="MODEL", help=_MODEL)]


@app.command()
@flags.also(flags.TRAINING)
def compare(
    task: flags.ModelsTask = None,
    models: Models = None,
    seeds: Annotated[int | None, Option(metavar="K", help="Seeds for each model.")] = None,
    match_parameters: Annotated[
        bool, Option("--match-parameters", help="Give every model the first one's size.")
    ] = False,
    plugin: flags.Plugin = None,
    **settings: Any,
) -> None:
    """Train models on equal terms, and report how they differ.

    With no -m: gru, gru:bahdanau, gru:luong-general and transformer; for language, gpt with three
    position schemes, lstm, gru and conv; for recall, scaled-dot, gru, linear, gated-deltanet,
    kimi-delta and hybrid; for any other task, its attention models and the baselines without.
    Repeat a command to resume it; add a model, and only that one is trained.

    Models named RUN[:spec] are scored on --data with no training, unless --steps or --minutes says
    how long to fine-tune each.
    """
    from regard.studies.compare import compare

    outcome = compare(
        task, models, seeds=seeds, match_parameters=match_parameters or None, **settings
    )
    _print_tables(outcome)
    print(f"\nReport: {outcome.folder / 'report.html'}")


@app.command()
@flags.also(flags.TRAINING)
def train(
    task: flags.ModelsTask = None,
    models: Models = None,
    from_: Annotated[
        str | None, Option("--from", metavar="RUN", help="A run or published model to fine-tune.")
    ] = None,
    attention: flags.Attention = None,
    shard: flags.Shard = None,
    plugin: flags.Plugin = None,
    **settings: Any,
) -> None:
    """Train one model, or fine-tune one, and score it. Repeat to resume."""
    model, *others = models or (None,)
    if others:
        raise RegardError("train takes one model. For several, use regard compare.")
    from regard.studies.train import train

    outcome = train(task, model, from_=from_, attention=attention, shard=shard, **settings)
    _print_tables(outcome)
    print(f"\nRun: {outcome.folder}")


@app.command()
@flags.also(flags.READING)
def evaluate(
    run: flags.Run,
    data: flags.Given = None,
    int8: flags.Int8 = False,
    attention: flags.Attention = None,
    beam: Annotated[int | None, Option(metavar="N", help="For a translator. Default: 5.")] = None,
    to: flags.To = None,
    prefix: flags.Prefix = None,
    context: flags.Context = None,
    batch_size: Annotated[
        int | None, Option(metavar="N", help="Sentences, windows or examples read at once.")
    ] = None,
    pairs: flags.Pairs = None,
    length: flags.Length = None,
    device: flags.Device = None,
    precision: flags.Precision = None,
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


@app.command()
def translate(
    run: flags.Run,
    source: Annotated[
        str, Option("--input", metavar="FILE", help="One sentence on each line.")
    ] = "-",
    output: Annotated[str, Option(metavar="FILE", help="Gets a line for each input line.")] = "-",
    beam: flags.Beam = 5,
    batch_size: flags.Sentences = 64,
    length_penalty: Annotated[
        float, Option(metavar="A", help="Hypotheses are ranked by log p / length ** A.")
    ] = 1.0,
    align: Annotated[
        str | None, Option(metavar="FILE", help="Gets word alignments, in Pharaoh format.")
    ] = None,
    to: flags.To = None,
    prefix: flags.Prefix = None,
    int8: flags.Int8 = False,
    attention: flags.Attention = None,
    device: flags.Device = None,
    precision: flags.Precision = None,
    plugin: flags.Plugin = None,
) -> None:
    """Translate a file, or standard input, line for line."""
    from regard.studies.translate import translate_file

    model = attention, to, prefix, flags.placement(device, precision, int8), int8
    translate_file(run, source, output, align, beam, batch_size, length_penalty, *model)


@app.command()
def align(
    run: flags.Run,
    source: Annotated[str, Option("--input", metavar="FILE", help="One sentence on each line.")],
    target: Annotated[str, Option(metavar="FILE", help="Each one's translation.")],
    output: Annotated[str, Option(metavar="FILE", help="Gets the links, in Pharaoh format.")] = "-",
    to: flags.To = None,
    prefix: flags.Prefix = None,
    attention: flags.Attention = None,
    device: flags.Device = None,
    precision: flags.Precision = None,
    plugin: flags.Plugin = None,
) -> None:
    """Link the words of given translations to their sources', as translate --align does."""
    from regard.studies.align import align_files

    align_files(
        run, source, target, output, attention, to, prefix, flags.placement(device, precision)
    )


@app.command()
def generate(
    run: flags.Run,
    prompt: Annotated[
        str, Argument(metavar="PROMPT", help="A text to continue, or a message.")
    ] = "",
    max_tokens: Annotated[int, Option(metavar="N", help="The most tokens to add.")] = 200,
    temperature: Annotated[float, Option(metavar="T", help="0 takes the likeliest token.")] = 1.0,
    top_k: Annotated[int | None, Option(metavar="K", help="Draw from the K likeliest.")] = None,
    top_p: Annotated[
        float | None, Option(metavar="P", help="Draw from the likeliest that hold this share.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="S", help="Makes the text repeatable.")] = None,
    chat: Annotated[
        bool | None,
        Option("--chat/--no-chat", help="Answer, or continue. Default: an instruct model answers."),
    ] = None,
    system: Annotated[str | None, Option(metavar="TEXT", help="A chat's system message.")] = None,
    int8: flags.Int8 = False,
    attention: flags.Attention = None,
    device: flags.Device = None,
    precision: flags.Precision = None,
    plugin: flags.Plugin = None,
) -> None:
    """Continue a prompt with a language model, printing the text as it comes."""
    settings = dict(locals())
    del settings["plugin"], settings["device"], settings["precision"]
    from regard.studies.generate import print_continuation

    print_continuation(placement=flags.placement(device, precision, int8), **settings)


@app.command()
@flags.also(flags.READING)
def predict(
    run: flags.Run,
    source: Annotated[str, Option("--input", metavar="FILE", help=_PREDICTED)] = "-",
    output: Annotated[
        str, Option(metavar="FILE", help="Gets a row for each input: .csv, .jsonl, or with tabs.")
    ] = "-",
    top_k: Annotated[
        int | None, Option(metavar="K", help="Words for a mask, or classes of a picture.")
    ] = None,
    data: flags.Graph = None,
    rolling: Annotated[
        bool, Option("--rolling", help="For forecast: a row for each row of the input.")
    ] = False,
    batch_size: Annotated[int | None, Option(metavar="N", help="Inputs read at once.")] = None,
    int8: flags.Int8 = False,
    attention: flags.Attention = None,
    device: flags.Device = None,
    precision: flags.Precision = None,
    plugin: flags.Plugin = None,
    **reading: Any,
) -> None:
    """Label texts, pictures, clips or nodes, forecast a series, or fill in each [MASK]."""
    from regard.studies.predict import predict_file

    given = {"top_k": top_k, "data": data or None, "rolling": rolling, "batch_size": batch_size}
    predict_file(
        run,
        source,
        output,
        attention,
        flags.placement(device, precision, int8),
        int8,
        **given,
        **reading,
    )


@app.command()
@flags.also(flags.SHAPING | flags.READING)
def data(
    task: flags.Task = "translation",
    data: flags.Data = None,
    dump: Annotated[bool, Option("--dump", help="Print the rows as JSON Lines.")] = False,
    plugin: flags.Plugin = None,
    **settings: Any,
) -> None:
    """Show what is read from the data, and what is dropped; for recall, the test examples."""
    from regard.studies.data import data_lines

    for line in data_lines(task, dump, data=data, **settings):
        print(line)


def _print_tables(outcome: "Outcome") -> None:
    from regard.report.comparison import terminal

    print_result(None, terminal.tables(cast(Results, outcome)))


def print_result(as_json: object, table: RenderableType) -> None:
    if as_json is None:
        Console(highlight=False).print(table)
    else:
        print(json.dumps(as_json, indent=1, ensure_ascii=False))
