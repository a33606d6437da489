"""The command that shows what a model's attention does."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from regard.cli import flags
from regard.cli.commands import app

_INPUT = (
    "A text, or two to compare; - reads one from standard input. For other tasks, a picture, a "
    "clip, a node's id or a series' file."
)


@app.command()
@flags.also(flags.READING)
def inspect(
    run: flags.Run,
    texts: Annotated[
        list[str] | None, Argument(metavar="INPUT", help=_INPUT, show_default=False)
    ] = None,
    files: Annotated[
        list[str] | None, Option("--input", metavar="FILE", help="Holds a text, in place of one.")
    ] = None,
    targets: Annotated[
        list[str] | None,
        Option("--target", metavar="TEXT", help="For a translator: one for each input."),
    ] = None,
    attention: Annotated[
        str | None, Option(metavar="SPEC", help="A mechanism to run on the model's weights.")
    ] = None,
    to: Annotated[str | None, Option(metavar="LANGUAGE", help="As for translate.")] = None,
    prefix: Annotated[str | None, Option(metavar="TEXT", help="As for translate.")] = None,
    chat: Annotated[bool | None, Option(help="As for generate.", show_default=False)] = None,
    system: Annotated[str | None, Option(metavar="TEXT", help="As for generate.")] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The page. Default: under runs/, named by input.")
    ] = None,
    json: Annotated[
        Path | None, Option(metavar="FILE", help="Gets the tokens and weights. - prints them.")
    ] = None,
    site: Annotated[
        str | None, Option(metavar="NAME", help="Such as cross, encoder, decoder or pooling.")
    ] = None,
    layer: Annotated[
        int | None, Option(metavar="N", help="From 1. Default: the last, or a translator's own.")
    ] = None,
    head: Annotated[int | None, Option(metavar="N", help="From 1. Default: their mean.")] = None,
    words: Annotated[bool, Option("--words", help="Merge subwords into words.")] = False,
    data: flags.Graph = None,
    at: Annotated[
        str | None, Option(metavar="DATE", help="For forecast: the last step that is read.")
    ] = None,
    channel: Annotated[
        str | None, Option(metavar="NAME", help="For forecast: the column to show.")
    ] = None,
    device: flags.Device = None,
    precision: flags.Precision = None,
    plugin: flags.Plugin = None,
    **reading: Any,
) -> None:
    """Write a page of every layer's and head's attention on an input, and print one map.

    --site, --layer, --head and --words choose the map that is printed, and at which the page opens.
    """
    settings: dict[str, Any] = dict(locals(), data=data or None, **reading)
    del settings["plugin"], settings["reading"], settings["device"], settings["precision"]
    from regard.studies.inspect.command import inspect_to_files

    inspect_to_files(placement=flags.placement(device, precision), **settings)
