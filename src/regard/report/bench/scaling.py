"""Costs against length in words and tables, alike for the page and the terminal."""

from collections.abc import Callable
from typing import NamedTuple, cast

from rich.console import Group, RenderableType

from regard.errors import counted
from regard.report import formats
from regard.report.bench.measurements import (
    Crossing,
    Gap,
    Measure,
    Reading,
    Scaling,
    Series,
    is_reading,
)
from regard.report.layout import line, paragraphs
from regard.report.table import Table


def span(seconds: float) -> str:
    for unit, size in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{formats.rate(seconds)} s"


class Wording(NamedTuple):
    title: str
    detail: str
    write: Callable[[float], str]


WORDINGS: dict[Measure, Wording] = {
    "train_seconds": Wording("Training time", "Forward and backward over the whole length", span),
    "memory_bytes": Wording("Memory", "The peak that forward and backward add", formats.size),
    "step_seconds": Wording("Decoding step", "One cached token, after that many", span),
    "cache_bytes": Wording("Cache", "What decoding keeps of that many tokens", formats.size),
}
_GAPS = {"memory": "no memory", "time": "too slow", "skipped": "–"}
_ROLES = {"full": " (not causal)", "cross": " (cross)"}


def measures(results: Scaling) -> list[Measure]:
    return [m for m in WORDINGS if any(m in series["points"] for series in results["series"])]


def label(series: Series) -> str:
    return series["name"] + _ROLES.get(series["role"], "")


def cell(measure: Measure, point: Reading | Gap) -> str:
    if is_reading(point):
        return WORDINGS[measure].write(point["value"])
    cause = cast(Gap, point)["cause"]
    return _GAPS.get(cause, cause)


def gaps(results: Scaling, measure: Measure) -> list[str]:
    """One sentence for each layer and cause, with the reason at the shortest such length."""
    found: dict[tuple[str, str], tuple[list[str], str]] = {}
    for series in results["series"]:
        points = series["points"].get(measure, [])
        for length, point in zip(results["lengths"], points, strict=False):
            if not is_reading(point) and (gap := cast(Gap, point))["cause"] != "skipped":
                lengths, _ = found.setdefault((series["name"], gap["cause"]), ([], gap["message"]))
                lengths.append(f"{length:,}")
    return [
        f"{name} has no figure at {formats.listing(lengths, 'or')} tokens. {message}"
        for (name, _), (lengths, message) in found.items()
    ]


def crossings(results: Scaling, measure: Measure) -> list[Crossing]:
    return [crossing for crossing in results["crossings"] if crossing["measure"] == measure]


def near(crossing: Crossing) -> str:
    """Two figures, as it is not measured."""
    return f"{float(format(crossing['length'], '.2g')):,.0f}"


def between(crossing: Crossing) -> str:
    return "{:,} and {:,}".format(*crossing["between"])


def sizes(results: Scaling) -> str:
    return (
        f"one layer, {results['dim']:,} wide with {counted(results['heads'], 'head')}, "
        f"on a batch of {results['batch_size']:,} in float32"
    )


def machine(results: Scaling) -> str:
    m = results["machine"]
    return f"{formats.machine(m)}, torch {m['torch']}"


def notes(results: Scaling) -> list[str]:
    cycles = [
        f"{series['name']} is the mean over its cycle of {series['layers']} layers."
        for series in results["series"]
        if series["layers"] > 1
    ]
    uncached = [series["name"] for series in results["series"] if series["role"] != "causal"]
    return [
        *cycles,
        *(f"{name} is not causal, so it has no decoding step and no cache." for name in uncached),
        "Memory is the rise of the process's resident size, which includes the kernels' own."
        if results["memory"] == "resident"
        else "Memory counts tensors only: this system does not tell what the kernels add.",
        "Crossings are interpolated on logarithmic axes, not measured. One is given only where "
        f"each side leads at some length by more than the noise: {results['margin']:g}x or more in "
        "time or memory.",
    ]


def tables(results: Scaling) -> RenderableType:
    parts = [_table(results, measure) for measure in measures(results)]
    small_print = [f"Figures are for {sizes(results)}.", *notes(results), f"{machine(results)}."]
    return paragraphs([*parts, Group(*(line(note, "dim") for note in small_print))])


def _table(results: Scaling, measure: Measure) -> RenderableType:
    header = [f"{WORDINGS[measure].title}, by tokens", *map("{:,}".format, results["lengths"])]
    rows = [
        [label(series), *(cell(measure, point) for point in series["points"][measure])]
        for series in results["series"]
        if measure in series["points"]
    ]
    passed: dict[str, list[str]] = {}
    for c in crossings(results, measure):
        passed.setdefault(c["ahead"], []).append(f"{c['behind']} near {near(c)}")
    return Group(
        Table(header, rows),
        *(line(f"{name} falls below {formats.listing(each)}.") for name, each in passed.items()),
        *(line(gap, "yellow") for gap in gaps(results, measure)),
    )
