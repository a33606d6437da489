"""`regard inspect`: inputs from arguments or files in; a page, JSON and a heat map out."""

import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from rich.console import Console
from rich.text import Text

from regard.data.text import read_lines
from regard.errors import RegardError
from regard.report.formats import escaped
from regard.report.inspect.shaded_words import shaded_text
from regard.studies.inspect import Inspection, inspect, reads_text
from regard.studies.lines import check_places, writing
from regard.studies.outcome import folder_name
from regard.tasks.names import load
from regard.training.placement import Placement

_STANDARD = "-"
_ECHOED = 200  # Characters of an input.


def inspect_to_files(
    run: str,
    texts: list[str] | None,
    files: list[str] | None,
    targets: list[str] | None,
    out: Path | None,
    json: Path | None,
    placement: Placement,
    **settings: Any,
) -> None:
    """`settings` are those of `inspect`, and those of `Inspection.heat_map`."""
    to_script, inputs = json == Path(_STANDARD), [*(texts or []), *(files or [])]
    outputs = {"--out": out, "--json": json}
    if out == Path(_STANDARD):
        raise RegardError(f"Cannot write {out}: give --out a file in a folder that exists.")
    check_places([*(files or []), *(settings["data"] or [])], outputs)
    if not 1 <= len(inputs) <= 2:
        raise RegardError(
            f"inspect takes one input, or two texts, and got {len(inputs)}. Each is a text, a "
            "picture, a clip, a node's id or a series' file. Put each in quotes, as in "
            'regard inspect RUN "The cat sat.", or name a file with --input.'
        )
    loading = {key: settings.pop(key) for key in ("attention", "to", "prefix")}
    model = load(run, **loading, device=placement.device)
    console, precision = Console(highlight=False, stderr=to_script), placement.precision
    if reads_text(model):
        choice = {key: settings.pop(key) for key in ("site", "layer", "head", "words")}
        inputs = _texts(texts or [], files or [])
        found = inspect(model, *inputs, target=targets or None, precision=precision, **settings)
        chosen = any(value is not None and value is not False for value in choice.values())
        shown = _for_terminal(found, chosen, width=console.width, **choice)
        page = found.html(_view(found, **choice) if chosen else "")
    else:
        check_places(inputs, outputs)
        found = inspect(model, *inputs, target=targets or None, precision=precision, **settings)
        shown, page = [found, Text()], found.html()

    if out is None:
        name = folder_name(f"inspect {Path(run).name}", [run, inputs, targets, loading, settings])
        out = Path("runs", f"{name}.html")
        out.parent.mkdir(exist_ok=True)
    with writing(out, *filter(None, [json])) as (write_page, *more):
        write_page(page)
        for write_json in more:
            write_json(found.json())
    for paragraph in (*shown, Text(f"Page: {escaped(str(out))}")):
        console.print(paragraph, soft_wrap=isinstance(paragraph, Text))


def _texts(texts: list[str], files: list[str]) -> list[str]:
    if [*texts, *files].count(_STANDARD) > 1:
        raise RegardError("Standard input holds one text. Give the other in quotes, or by --input.")
    if _STANDARD in (*texts, *files) and sys.stdin.isatty():
        print("Type the text, then Ctrl-D.", file=sys.stderr)
    return [_read(text) if text == _STANDARD else text for text in texts] + list(map(_read, files))


def _read(name: str) -> str:
    return "\n".join(read_lines(name))


def _for_terminal(found: Inspection, chosen: bool, **choice: Any) -> list[Text]:
    paragraphs = []
    for number, reading in enumerate(found.findings.readings, 1):
        text = reading.text[:_ECHOED] + "…" * (len(reading.text) > _ECHOED)
        lines = [Text(escaped(text), "bold")]
        if reading.result:
            lines.append(Text(f"→ {escaped(reading.result)}"))
        if reading.decision:
            lines += [Text(), shaded_text(reading.decision, choice["width"])]
        if reading.maps or chosen:
            lines += [Text(), found.heat_map(input=number, **choice)]
        paragraphs.append(Text("\n").join([*lines, Text()]))
    return paragraphs


def _view(
    found: Inspection, site: str | None, layer: int | None, head: int | None, words: bool
) -> str:
    """The page's address for the map that was printed."""
    chosen = found.map(layer, site=site)
    keys = {"view": "map", "site": chosen.site, "layer": chosen.depth + 1}
    keys["head"] = head or ("mean" if len(chosen.weights) > 1 else 1)
    own = (found.findings.readings[0].tokens[name] for name in (chosen.queries, chosen.keys))
    if words and any(len(tokens.words) < len(tokens.labels) for tokens in own):
        keys["words"] = 1
    return urlencode(keys)
