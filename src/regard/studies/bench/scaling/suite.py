"""Measures each spec or baseline at each length, and writes the page and JSON."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch

from regard.backends.native import library
from regard.catalog.plugins import stamps
from regard.core.arguments import check_count
from regard.errors import RegardError, counted
from regard.machine.description import describe_machine
from regard.report import formats
from regard.report.bench.measurements import Gap, Measure, Scaling, Series
from regard.report.bench.scaling_page import render
from regard.results import FORMAT
from regard.studies.bench import resident
from regard.studies.bench.scaling.apart import Apart, Unmeasured
from regard.studies.bench.scaling.crossings import MARGIN, crossings
from regard.studies.bench.scaling.points import Found, Point
from regard.studies.bench.scaling.subjects import build
from regard.studies.outcome import report_folder, tell
from regard.training import files

MODELS = (
    *("scaled-dot", "sliding-window(256)", "gated-deltanet", "kimi-delta", "hybrid"),
    *("gru", "lstm", "conv"),
)
LENGTHS = (16, 64, 256, 1024, 4096, 16384)
SECONDS = 0.25
_HEADS, _HEAD_DIM, _TIMEOUT, _LONGEST_TIMEOUT = 4, 64, 60.0, 86400
# Each of these runs in a process of its own, and gives these measures.
_WORK: dict[Callable[[Point], Found], tuple[Measure, ...]] = {
    Point.training: ("train_seconds",),
    Point.memory: ("memory_bytes",),
    Point.decoding: ("step_seconds", "cache_bytes"),
}


def scaling(
    models: Sequence[str] | None = None,
    lengths: str | None = None,
    dim: int | None = None,
    heads: int | None = None,
    batch_size: int | None = None,
    timeout: float | None = None,
    out: Path | None = None,
    plugins: Sequence[str] = (),
) -> tuple[Scaling, Path]:
    """The results, and the page that shows them. `plugins` are files that are already loaded."""
    check_count("bench scaling", dim=dim, heads=heads, batch_size=batch_size)
    if timeout is not None and not 1 <= timeout <= _LONGEST_TIMEOUT:
        raise RegardError(
            f"--timeout is in seconds, from 1 to {_LONGEST_TIMEOUT:,}, not {timeout:g}."
        )
    heads, batch, sizes = heads or _HEADS, batch_size or 1, _lengths(lengths)
    dim, names = dim or heads * _HEAD_DIM, list(dict.fromkeys(models or MODELS))
    series = [_series(name, dim, heads) for name in names]
    settings = [names, sizes, dim, heads, batch, stamps(" ".join(names))]
    out = report_folder(out, "scaling", settings)

    apart = Apart(plugins, timeout or _TIMEOUT)
    # Points that will be compared are measured close in time, under much the same load.
    for length in sizes:
        for each in series:
            tell(f"{counted(length, 'token')}: {formats.printable(each['name'])}", True)
            _extend(each, Point(each["name"], dim, heads, batch, length, SECONDS), apart)

    results = Scaling(
        format=FORMAT,
        suite="scaling",
        machine=describe_machine(),
        instruction_set=library.instruction_set,
        dim=dim,
        heads=heads,
        batch_size=batch,
        memory="resident" if resident.measurable() else "tensors",
        margin=MARGIN,
        lengths=sizes,
        series=series,
        crossings=crossings(sizes, series),
    )
    files.write_json(out / "scaling.json", results)
    files.write(out / "scaling.html", render(results))
    return results, out / "scaling.html"


def _lengths(text: str | None) -> list[int]:
    words = [str(n) for n in LENGTHS] if text is None else [w.strip() for w in text.split(",")]
    if not all(word.isdecimal() and len(word) < 13 and int(word) for word in words):
        raise RegardError(
            f"--lengths takes numbers of tokens between commas, such as 256,4096, not {text!r}."
        )
    return sorted(set(map(int, words)))


def _series(name: str, dim: int, heads: int) -> Series:
    """With no points yet. A name that is wrong at every length is refused here."""
    with torch.device("meta"):
        units = build(name, dim, heads)
    role, layers = units[0].role, sum(unit.layers for unit in units)
    works = [work for work in _WORK if role == "causal" or work is not Point.decoding]
    return Series(
        name=name,
        role=role,
        layers=layers,
        parameters=sum(weight.numel() for unit in units for weight in unit.weights()) // layers,
        backends=[],
        points={measure: [] for work in works for measure in _WORK[work]},
    )


def _extend(series: Series, point: Point, apart: Apart) -> None:
    points = series["points"]
    for work, measures in _WORK.items():
        if measures[0] not in points:
            continue
        try:
            if any(earlier.get("cause") in ("memory", "time") for earlier in points[measures[0]]):
                raise Unmeasured("skipped", "A shorter length ran out of memory or time.")
            readings, backends = apart.run(partial(work, point))
        except Unmeasured as failure:
            for measure in measures:
                points[measure].append(Gap(**failure.gap))
        else:
            for measure, reading in readings.items():
                points[measure].append(reading)
            series["backends"] = sorted(backends.union(series["backends"]))
