"""Runs the suites whose cases are fixed, and writes their page and JSON."""

import math
from collections.abc import Sequence
from pathlib import Path

from regard.backends.native import library
from regard.core.arguments import check_count
from regard.errors import RegardError
from regard.machine.allocator import keep_freed_memory
from regard.machine.description import describe_machine
from regard.report import formats
from regard.report.bench.fixed_page import render
from regard.report.bench.measurements import Benchmark, Timed
from regard.results import FORMAT
from regard.studies.bench.peaks import higher, measure_peaks
from regard.studies.bench.peers import installed
from regard.studies.bench.race import Entry, Unavailable
from regard.studies.bench.standings import hold, measure, summary
from regard.studies.bench.suites import CASES, DENSE, SUITES, Given
from regard.studies.outcome import report_folder, tell
from regard.training import files

SECONDS = 0.7


def bench(
    suite: str = "kernels",
    only: Sequence[str] | None = None,
    seconds: float | None = None,
    out: Path | None = None,
    data: Sequence[str] | None = None,
    lines: int | None = None,
    batch_size: int | None = None,
) -> tuple[Benchmark, Path]:
    """The results, and the page that shows them. Each case runs for about `seconds`, at least."""
    check_count(f"bench {suite}", lines=lines, batch_size=batch_size)
    if seconds is not None and not 0 <= seconds < math.inf:
        raise RegardError(f"--seconds is the time for each case, 0 or more, not {seconds:g}.")
    if suite == "all" and len(data or ()) not in (0, 2):
        raise RegardError("bench all takes --data twice: English, then its French, line by line.")
    waiting = _entries(suite, Given(data or (), lines, batch_size), only or ())
    settings = [only or [], data or [], lines, batch_size]
    out = report_folder(out, f"bench {suite}", settings)

    # Training and loading a model ask for this. So it holds in every suite, and for the peers too.
    keep_freed_memory()
    tell("Measuring the machine's peaks", True)
    early, total = measure_peaks(), len(waiting)
    cases: list[Timed] = []
    skipped: dict[str, str] = {}
    while waiting:  # A suite's models are freed with its last case.
        name, entry = waiting.pop(0)
        tell(f"{total - len(waiting)}/{total} {_title(entry)}", True)
        try:
            cases.append(measure(name, entry, SECONDS if seconds is None else seconds))
        except Unavailable as error:
            if not (cases or waiting):
                raise
            skipped[_title(entry)] = str(error)

    peaks = higher(early, measure_peaks())  # In case something else ran at one of the two times.
    for case in cases:
        hold(case, peaks)
    dense = dict.fromkeys(c["group"] for c in cases if c["group"].startswith(DENSE))
    results = Benchmark(
        format=FORMAT,
        suite=suite,
        machine=describe_machine(),
        instruction_set=library.instruction_set,
        versions=installed(),
        peaks=peaks,
        cases=cases,
        summaries=[summary(group, cases) for group in dense],
        skipped=skipped,
    )
    files.write_json(out / "bench.json", results)
    files.write(out / "bench.html", render(results))
    return results, out / "bench.html"


def _entries(suite: str, given: Given, only: Sequence[str]) -> list[tuple[str, Entry]]:
    """Those whose titles hold every text of `only`."""
    entries = [(name, entry) for name in SUITES[suite] for entry in CASES[name](given)]
    texts = [text.casefold() for text in only]
    if kept := [e for e in entries if all(text in _title(e[1]).casefold() for text in texts)]:
        return kept
    raise RegardError(
        f"No case of {suite} has {formats.listing([repr(text) for text in only])} in its title. "
        f"Give --only a part of one, such as {_title(entries[0][1])!r}."
    )


def _title(entry: Entry) -> str:
    return f"{entry.group}: {entry.name}"
