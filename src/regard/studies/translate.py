"""Translating a file, line for line."""

from regard.studies.lines import check_places, read_input, write_lines
from regard.tasks.stored import open_model
from regard.tasks.translation.alignment import pharaoh
from regard.tasks.translation.trained import load
from regard.training.placement import Placement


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
    check_places(source, {"--output": output, "--align": align})
    searcher = load(
        open_model(run, attention).in_int8(int8).on(placement.device), to, prefix
    ).searcher
    lines = read_input(source, "sentence")
    with placement.autocast():
        found = searcher.run(lines, beam, batch_size, length_penalty, align is not None)
    searcher.warn_of_cuts(found)
    write_lines(output, [translation.text for translation in found])
    if align is not None:
        write_lines(align, [pharaoh(t.alignment) for t in found if t.alignment is not None])
