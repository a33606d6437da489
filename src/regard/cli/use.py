"""The commands that put a trained model to work."""

from typing import Annotated, Any

from regard.cli import flags
from regard.cli.flags import argument, flag, switch
from regard.cli.program import Heading, command

_PREDICTED = "Texts, a picture or a clip or a folder of them, nodes' ids, or a series."
_ROWS = (
    "Gets a row for each input: .csv, .jsonl, or else with tabs. Tab-separated labels have no "
    "header."
)


@command(
    Heading.USE,
    "regard translate runs/first --input test.en --output test.out",
    "regard translate google-t5/t5-small --to de --input test.en --align links.txt",
)
def translate(
    run: flags.Run,
    source: Annotated[
        str, flag("FILE", "One sentence on each line; - is standard input.", "--input")
    ] = "-",
    output: Annotated[str, flag("FILE", "Gets a line for each input line.")] = "-",
    align: Annotated[str | None, flag("FILE", "Gets word alignments, in Pharaoh format.")] = None,
    beam: Annotated[int, flag("N", "Hypotheses kept in search; 1 is greedy.")] = 5,
    length_penalty: Annotated[
        float, flag("A", "Hypotheses are ranked by log p / length ** A.")
    ] = 1.0,
    batch_size: Annotated[int, flag("N", "Sentences translated at once.")] = 64,
    attention: flags.Attention = None,
    to: flags.To = None,
    prefix: flags.Prefix = None,
    device: flags.Device = None,
    precision: flags.Precision = None,
    int8: flags.Int8 = False,
    plugin: flags.Plugin = None,
) -> None:
    """Translate a file, or standard input, line for line."""
    from regard.studies.translate import translate_file

    model = attention, to, prefix, flags.placement(device, precision, int8), int8
    translate_file(run, source, output, align, beam, batch_size, length_penalty, *model)


@command(Heading.USE, "regard align runs/first --input test.en --target test.fr")
def align(
    run: flags.Run,
    source: Annotated[str, flag("FILE", "One sentence on each line.", "--input")],
    target: Annotated[str, flag("FILE", "Each one's translation.")],
    output: Annotated[str, flag("FILE", "Gets the links, in Pharaoh format.")] = "-",
    attention: flags.Attention = None,
    to: flags.To = None,
    prefix: flags.Prefix = None,
    device: flags.Device = None,
    precision: flags.Precision = None,
    plugin: flags.Plugin = None,
) -> None:
    """Link the words of given translations to their sources'.

    The links are those that translate --align finds for its own translations.
    """
    from regard.studies.align import align_files

    align_files(
        run, source, target, output, attention, to, prefix, flags.placement(device, precision)
    )


@command(
    Heading.USE,
    "regard generate distilbert/distilgpt2 'Once upon a time' --max-tokens 50 --seed 1",
)
def generate(
    run: flags.Run,
    prompt: Annotated[str, argument("PROMPT", "A text to continue, or a message.")] = "",
    max_tokens: Annotated[int, flag("N", "The most tokens to add.")] = 200,
    temperature: Annotated[float, flag("T", "0 takes the likeliest token.")] = 1.0,
    top_k: Annotated[int | None, flag("K", "Draw from the K likeliest.")] = None,
    top_p: Annotated[
        float | None, flag("P", "Draw from the likeliest that hold this share.")
    ] = None,
    seed: Annotated[int | None, flag("S", "Makes the text repeatable.")] = None,
    chat: flags.Chat = None,
    system: flags.System = None,
    attention: flags.Attention = None,
    device: flags.Device = None,
    precision: flags.Precision = None,
    int8: flags.Int8 = False,
    plugin: flags.Plugin = None,
) -> None:
    """Continue a prompt with a language model, as a stream."""
    settings = dict(locals())
    del settings["plugin"], settings["device"], settings["precision"]
    from regard.studies.generate import print_continuation

    print_continuation(placement=flags.placement(device, precision, int8), **settings)


@command(
    Heading.USE,
    "regard predict runs/reviews --input texts.txt --output labels.csv",
    "regard predict runs/sales --input sales.csv --rolling",
)
@flags.also(flags.READING)
def predict(
    run: flags.Run,
    source: Annotated[str, flag("FILE", _PREDICTED, "--input")] = "-",
    output: Annotated[str, flag("FILE", _ROWS)] = "-",
    top_k: Annotated[int | None, flag("K", "Words for a mask, or classes of a picture.")] = None,
    batch_size: Annotated[int | None, flag("N", "Inputs read at once.")] = None,
    data: flags.Graph = None,
    rolling: Annotated[
        bool, switch("--rolling", "A forecast for each row of the input.", Heading.FORECAST)
    ] = False,
    attention: flags.Attention = None,
    device: flags.Device = None,
    precision: flags.Precision = None,
    int8: flags.Int8 = False,
    plugin: flags.Plugin = None,
    **reading: Any,
) -> None:
    """Label texts, pictures, clips or nodes, or forecast a series.

    A published encoder, such as BERT, fills in each [MASK].
    """
    from regard.studies.predict import predict_file

    given = {"top_k": top_k, "data": data or None, "rolling": rolling, "batch_size": batch_size}
    placement = flags.placement(device, precision, int8)
    predict_file(run, source, output, attention, placement, int8, **given, **reading)
