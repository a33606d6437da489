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
Models = Annotated[list[str] | None, Option("--model", "-m", metavar="MODEL", help=_MODEL)]


@app.command()
def compare(
    task: flags.ModelsTask = None,
    models: Models = None,
    seeds: Annotated[int | None, Option(metavar="K", help="Seeds for each model.")] = None,
    match_parameters: Annotated[
        bool, Option("--match-parameters", help="Give every model the first one's size.")
    ] = False,
    data: flags.Data = None,
    valid: flags.Valid = None,
    test: flags.Test = None,
    columns: flags.Columns = None,
    split: flags.Split = None,
    steps: flags.Steps = None,
    minutes: flags.Minutes = None,
    seed: flags.Seed = None,
    lr: flags.Rate = None,
    batch_size: flags.Batch = None,
    context: flags.Context = None,
    tokens: flags.Tokens = None,
    documents: flags.Documents = None,
    to: flags.To = None,
    prefix: flags.Prefix = None,
    pairs: flags.Pairs = None,
    length: flags.Length = None,
    config: flags.Config = None,
    out: flags.Out = None,
    plugin: flags.Plugin = None,
) -> None:
    """Train models on equal terms, and report how they differ.

    With no -m: gru, gru:bahdanau, gru:luong-general and transformer; for language, gpt with three
    position schemes, lstm, gru and conv; for recall, scaled-dot, gru, linear, gated-deltanet,
    kimi-delta and hybrid. Repeat a command to resume it; add a model, and only that one is trained.

    Models named RUN[:spec] are scored on --data with no training, unless --steps or --minutes says
    how long to fine-tune each.
    """
    settings: dict[str, Any] = dict(locals(), match_parameters=match_parameters or None)
    del settings["plugin"]
    from regard.studies.compare import compare

    outcome = compare(**settings)
    _print_tables(outcome)
    print(f"\nReport: {outcome.folder / 'report.html'}")


@app.command()
def train(
    task: flags.ModelsTask = None,
    models: Models = None,
    from_: Annotated[
        str | None, Option("--from", metavar="RUN", help="A run or published model to fine-tune.")
    ] = None,
    attention: flags.Attention = None,
    data: flags.Data = None,
    valid: flags.Valid = None,
    test: flags.Test = None,
    columns: flags.Columns = None,
    split: flags.Split = None,
    steps: flags.Steps = None,
    minutes: flags.Minutes = None,
    seed: flags.Seed = None,
    lr: flags.Rate = None,
    batch_size: flags.Batch = None,
    context: flags.Context = None,
    tokens: flags.Tokens = None,
    documents: flags.Documents = None,
    to: flags.To = None,
    prefix: flags.Prefix = None,
    pairs: flags.Pairs = None,
    length: flags.Length = None,
    config: flags.Config = None,
    out: flags.Out = None,
    plugin: flags.Plugin = None,
) -> None:
    """Train one model, or fine-tune one, and score it. Repeat to resume."""
    settings = dict(locals())
    del settings["plugin"]
    model, *others = settings.pop("models") or [None]
    if others:
        raise RegardError("train takes one model. For several, use regard compare.")
    from regard.studies.train import train

    outcome = train(model=model, **settings)
    _print_tables(outcome)
    print(f"\nRun: {outcome.folder}")


@app.command()
def evaluate(
    run: flags.Run,
    data: flags.Given = None,
    attention: flags.Attention = None,
    columns: flags.Columns = None,
    beam: Annotated[int | None, Option(metavar="N", help="For a translator. Default: 5.")] = None,
    to: flags.To = None,
    prefix: flags.Prefix = None,
    context: flags.Context = None,
    batch_size: Annotated[
        int | None, Option(metavar="N", help="Sentences, windows or examples read at once.")
    ] = None,
    pairs: flags.Pairs = None,
    length: flags.Length = None,
    as_json: flags.Json = False,
    plugin: flags.Plugin = None,
) -> None:
    """Score a trained model: by BLEU and chrF, by its loss on text, or by what it recalls."""
    settings = dict(locals())
    del settings["plugin"], settings["as_json"]
    from regard.report import terminal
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
    attention: flags.Attention = None,
    plugin: flags.Plugin = None,
) -> None:
    """Translate a file, or standard input, line for line."""
    from regard.studies.translate import translate_file

    translate_file(
        run, source, output, align, beam, batch_size, length_penalty, attention, to, prefix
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
    attention: flags.Attention = None,
    plugin: flags.Plugin = None,
) -> None:
    """Continue a prompt with a language model, printing the text as it comes."""
    settings = dict(locals())
    del settings["plugin"]
    from regard.studies.generate import print_continuation

    print_continuation(**settings)


@app.command()
def predict(
    run: flags.Run,
    source: Annotated[str, Option("--input", metavar="FILE", help="One text on each line.")] = "-",
    output: Annotated[
        str, Option(metavar="FILE", help="Gets a row for each line: .csv, .jsonl, or with tabs.")
    ] = "-",
    top_k: Annotated[int | None, Option(metavar="K", help="Words for a mask. Default: 5.")] = None,
    batch_size: Annotated[int, Option(metavar="N", help="Texts read at once.")] = 32,
    attention: flags.Attention = None,
    plugin: flags.Plugin = None,
) -> None:
    """Label each line of a file, or fill in each [MASK], with an encoder such as BERT."""
    from regard.studies.predict import predict_file

    predict_file(run, source, output, attention, batch_size, top_k)


@app.command()
def data(
    task: flags.Task = "translation",
    data: flags.Data = None,
    columns: flags.Columns = None,
    documents: flags.Documents = None,
    pairs: flags.Pairs = None,
    length: flags.Length = None,
    dump: Annotated[bool, Option("--dump", help="Print the rows as JSON Lines.")] = False,
    plugin: flags.Plugin = None,
) -> None:
    """Show what is read from a corpus, and what is dropped; for recall, the test examples."""
    from regard.studies.data import data_lines

    settings = {"data": data, "columns": columns, "documents": documents}
    for line in data_lines(task, dump, **settings, pairs=pairs, length=length):
        print(line)


def _print_tables(outcome: "Outcome") -> None:
    from regard.report import terminal

    print_result(None, terminal.tables(cast(Results, outcome)))


def print_result(as_json: object, table: RenderableType) -> None:
    if as_json is None:
        Console(highlight=False).print(table)
    else:
        print(json.dumps(as_json, indent=1, ensure_ascii=False))
