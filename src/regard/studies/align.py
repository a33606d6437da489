"""Linking the words of sentences to those of their given translations."""

from regard.data.pipes import source_lines
from regard.errors import RegardError
from regard.studies.lines import check_places, write_lines
from regard.tasks.opening import open_model
from regard.tasks.translation.alignment import pharaoh
from regard.tasks.translation.trained import load
from regard.training.placement import Placement


def align_files(
    run: str,
    source: str,
    target: str,
    output: str,
    attention: str | None,
    to: str | None,
    prefix: str | None,
    placement: Placement,
) -> None:
    for name, flag in ((source, "--input"), (target, "--target")):
        check_places([name], {"--output": output}, flag)
    sources, targets = list(source_lines(source)), list(source_lines(target))
    if len(sources) != len(targets):
        raise RegardError(
            f"{source} and {target} have {len(sources):,} and {len(targets):,} lines. Give each "
            "sentence and its translation the same line."
        )
    searcher = load(open_model(run, attention).on(placement.device), to, prefix).searcher
    pairs = list(zip(sources, targets, strict=True))
    for number, (text, translation) in enumerate(pairs, 1):
        sides = searcher.source(text), searcher.target(translation)
        if (tokens := max(len(side.tokens) for side in sides)) > searcher.longest:
            raise RegardError(
                f"Line {number} has {tokens:,} tokens, and the model reads {searcher.longest}. "
                "Split that pair into shorter ones."
            )
    with placement.autocast():
        write_lines(output, [pharaoh(searcher.align(*pair)) for pair in pairs])
