"""The conformance suite's outcomes, for a terminal."""

from collections.abc import Sequence

from rich.console import RenderableType

from regard.report.describe.facts import Outcome
from regard.report.layout import columns, labelled, line, paragraphs

_MARKS = {True: ("ok", "green"), False: ("FAILED", "bold red"), None: ("-", "dim")}


def verdicts(spec: str, outcomes: Sequence[Outcome]) -> RenderableType:
    failed = [outcome for outcome in outcomes if outcome.passed is False]
    tried = sum(outcome.passed is not None for outcome in outcomes)
    rows = [[line(*_MARKS[outcome.passed]), line(_summary(outcome))] for outcome in outcomes]
    verdict = f"fails {len(failed)} of the" if failed else "has all of the"
    ending = line(f"{spec} {verdict} {tried} properties that apply.", "bold")
    if len(outcomes) == 1:
        ending = line(f"{spec} could not be checked.", "bold")
    return paragraphs([columns(rows), *map(_explanation, failed), ending])


def _summary(outcome: Outcome) -> str:
    return outcome.name if outcome.passed is False else f"{outcome.name} ({outcome.detail})"


def _explanation(outcome: Outcome) -> RenderableType:
    rows = [("Compared", outcome.detail), ("First at", outcome.where), ("Likely", outcome.cause)]
    if outcome.error is None:
        rows = [("What", outcome.detail), ("Where", outcome.where), ("Error", outcome.cause)]
    return labelled(f"Failed: {outcome.name}", rows)
