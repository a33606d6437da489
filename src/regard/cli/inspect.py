"""The command that shows what a model's attention does."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from regard.cli import flags
from regard.cli.flags import argument, flag, switch
from regard.cli.program import Heading, command

_INPUT = (
    "A text, or two to compare; - reads one from standard input. For other tasks, a picture, a "
    "clip, a node's id or a series' file."
)
_map = partial(flag, under=Heading.MAP)
_forecast = partial(flag, under=Heading.FORECAST)


@command(
    Heading.USE,
    "regard inspect runs/first 'The cat sleeps.' --out page.html",
    "regard inspect distilbert/distilgpt2 'The cat saw that it was late.' --layer 5 --head 12",
)
@flags.also(flags.READING)
def inspect(
    run: flags.Run,
    texts: Annotated[list[str] | None, argument("INPUT", _INPUT)] = None,
    files: Annotated[
        list[str] | None, flag("FILE", "Holds a text, in place of one.", "--input")
    ] = None,
    out: Annotated[
        Path | None, flag("FILE", "The page. Default: under runs/, named by input.")
    ] = None,
    json: Annotated[
        Path | None, flag("FILE", "Gets the tokens and weights. - prints them.")
    ] = None,
    attention: flags.Attention = None,
    targets: Annotated[
        list[str] | None,
        flag("TEXT", "A translation for each input.", "--target", under=Heading.TRANSLATION),
    ] = None,
    to: flags.To = None,
    prefix: flags.Prefix = None,
    chat: flags.Chat = None,
    system: flags.System = None,
    site: Annotated[str | None, _map("NAME", "Such as cross, encoder, decoder or pooling.")] = None,
    layer: Annotated[
        int | None, _map("N", "From 1. Default: the last, or a translator's own.")
    ] = None,
    head: Annotated[int | None, _map("N", "From 1. Default: their mean.")] = None,
    words: Annotated[bool, switch("--words", "Merge subwords into words.", Heading.MAP)] = False,
    data: flags.Graph = None,
    at: Annotated[str | None, _forecast("DATE", "The last step that is read.")] = None,
    channel: Annotated[str | None, _forecast("NAME", "The column to show.")] = None,
    device: flags.Device = None,
    precision: flags.Precision = None,
    plugin: flags.Plugin = None,
    **reading: Any,
) -> None:
    """Show a model's attention on an input.

    It writes a page of every layer and head, and prints one map.
    """
    settings: dict[str, Any] = dict(locals(), data=data or None, **reading)
    del settings["plugin"], settings["reading"], settings["device"], settings["precision"]
    from regard.studies.inspect.command import inspect_to_files

    inspect_to_files(placement=flags.placement(device, precision), **settings)
