"""Rewrites the tables of docs/performance.md from the files that `regard bench` writes.

    python scripts/performance.py runs/all/bench.json [more.json ...]

A suite's table is replaced by its cases in the last file that has any. The others stay.
"""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from regard.report.bench import fixed
from regard.report.bench.measurements import Benchmark, Timed

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
HEADER = ("ms", "±", "Peak", "MB", "Gain", "Beside it: ms, time over regard's, MB")


def filled(page: str, results: Benchmark) -> str:
    def table(found: re.Match[str]) -> str:
        if not (cases := [case for case in results["cases"] if case["suite"] == found[1]]):
            return found[0]
        return "\n".join([f"<!-- bench {found[1]} -->", *_lines(results, cases), "<!-- end -->"])

    return re.sub(r"<!-- bench (\w+) -->\n.*?<!-- end -->", table, page, flags=re.DOTALL)


def _lines(results: Benchmark, cases: Sequence[Timed]) -> Iterator[str]:
    for group, members in fixed.groups(cases).items():
        yield _row([group, *HEADER])
        yield "|---|" + "--:|" * 5 + "---|"
        yield from map(_case, members)
        yield ""
        for text in fixed.summaries(results, group) + fixed.skipped(c["skipped"] for c in members):
            yield f"{text}\n"
    yield f"{fixed.machine(results)} {fixed.peaks(results)}"


def _case(case: Timed) -> str:
    ours, *others = case["entrants"]
    beside = []
    for other in others:
        time, _, ratio, _, memory, _ = fixed.cells(case, other)
        facts = f" ({told})" if (told := fixed.facts(case, other)) else ""
        name = fixed.label(case, other).replace(" *", r"\*")
        beside.append(f"{name}: {time}, {ratio.strip('()')}, {memory}{facts}")
    time, spread, gain, share, memory, _ = fixed.cells(case, ours)
    name = "<br>".join(filter(None, [case["name"], fixed.facts(case, ours)]))
    return _row([name, time, spread, share, memory, f"**{gain}**", "<br>".join(beside)])


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    text = PAGE.read_text("utf-8")
    for path in sys.argv[1:] or sys.exit(__doc__):
        text = filled(text, json.loads(Path(path).read_text("utf-8")))
    PAGE.write_text(text, "utf-8", newline="\n")
