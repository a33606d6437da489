"""Translating a file, line for line."""

import sys

from regard.data.pipes import line_groups
from regard.studies.lines import check_places, joined, writing
from regard.tasks.opening import open_model
from regard.tasks.translation.alignment import pharaoh
from regard.tasks.translation.cuts import Cuts
from regard.tasks.translation.trained import load
from regard.training.placement import Placement

_BATCHES = 32  # Are read at once, and sorted by length.


def translate_file(
    run: str,
    source: str,
    output: str,
    align: str | None,
    beam: int,
    batch_size: int,
    length_penalty: float,
    attention: str | None,
    to: str | None,
    prefix: str | None,
    placement: Placement,
    int8: bool,
) -> None:
    check_places([source], {"--output": output, "--align": align})
    stored = open_model(run, attention).in_int8(int8).on(placement.device)
    searcher, cuts = load(stored, to, prefix).searcher, Cuts()
    settings = beam, batch_size, length_penalty, align is not None
    searcher.run([], *settings)  # A mistake is found before any line is typed.
    if source == "-" and sys.stdin.isatty():
        print("Type one sentence on each line, and Ctrl-D to end.", file=sys.stderr)
    with writing(output, *filter(None, [align])) as (write, *more), placement.autocast():
        for lines in line_groups(source, _BATCHES * batch_size):
            cuts.add(found := searcher.run(lines, *settings))
            write(joined(translation.text for translation in found))
            for write_links in more:
                write_links(joined(pharaoh(t.alignment) for t in found if t.alignment is not None))
    cuts.warn(searcher.longest)
