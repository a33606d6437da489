"""The fixed suites of `regard bench`, in words and cells, and as tables for a terminal."""

import textwrap
from collections.abc import Callable, Iterable, Sequence

from rich.console import Group, RenderableType

from regard.errors import counted
from regard.report import formats
from regard.report.bench.measurements import Benchmark, Entrant, Timed
from regard.report.layout import line, paragraphs
from regard.report.table import Table

HEADER = ("ms", "±", "Gain", "Peak", "MB", "Error")
KEY = (
    "A case's first row is regard's: its median, half the distance between its quartiles, and its "
    "gain over the fastest peer. In brackets is each other row's time over regard's. A row marked "
    "* is no rival. Peak is the share of the FMA peak (F) or of the memory's bandwidth (M), "
    "whichever binds. MB is the rise in resident memory, and Error the difference from regard."
)
_NONE = "–"
_FACTS: dict[str, Callable[[float], str]] = {
    "tokens_per_second": lambda rate: f"{formats.rate(rate)} tokens/s",
    "same_lines": "{:.1%} of lines the same".format,
    "same_tokens": "{:.0%} of tokens the same".format,
    "bleu": "BLEU {:.2f}".format,
    "tensor_bytes": lambda size: f"{formats.size(size)} of tensors",
    "cache_bytes": lambda size: f"a cache of {formats.size(size)}",
}


def benchmark(b: Benchmark) -> RenderableType:
    tables = [
        Group(
            line(group, "bold"),
            Table(["", *HEADER], [row for case in cases for row in _rows(case)]),
            *(line(text, "bold") for text in summaries(b, group)),
            *(line(text, "yellow") for text in skipped(case["skipped"] for case in cases)),
        )
        for group, cases in groups(b["cases"]).items()
    ]
    lost = [line(text, "yellow") for text in skipped([b["skipped"]])]
    return paragraphs([*tables, *lost, line(KEY, "dim"), line(f"{machine(b)} {peaks(b)}")])


def groups(cases: Iterable[Timed]) -> dict[str, list[Timed]]:
    found: dict[str, list[Timed]] = {}
    for case in cases:
        found.setdefault(case["group"], []).append(case)
    return found


def label(case: Timed, entrant: Entrant) -> str:
    if entrant["role"] == "regard":
        return case["name"]
    return entrant["name"] + " *" * (entrant["role"] == "aside")


def cells(case: Timed, entrant: Entrant) -> list[str]:
    """One under each of `HEADER`."""
    seconds, share, memory = entrant["seconds"], entrant["share"], entrant["memory_bytes"]
    spread = (seconds["high"] - seconds["low"]) / (2 * seconds["value"])
    if entrant["role"] == "regard":
        gain = ratio(case["gain"])
    else:
        gain = f"({ratio(seconds['value'] / case['entrants'][0]['seconds']['value'])})"
    return [
        figure(seconds["value"] * 1e3),
        f"{spread:.0%}" if case["rounds"] > 1 else _NONE,
        gain,
        _NONE if share is None else f"{share:.0%} {'F' if case['bound'] == 'fma' else 'M'}",
        _NONE if memory is None else f"{memory / 1e6:,.{0 if memory >= 1e7 else 1}f}",
        "" if entrant["error"] is None else f"{entrant['error']:.0e}",
    ]


def facts(case: Timed, entrant: Entrant) -> str:
    told = [_FACTS[name](value) for name, value in entrant["facts"].items()]
    if entrant["compile_seconds"] is not None:
        told.append(f"compiled in {formats.duration(entrant['compile_seconds'])}")
    if entrant["role"] == "regard":
        told += [case["detail"]] if case["detail"] else []
        told += [f"backend: {case['backend']}"] if case["backend"] not in ("native", "") else []
    return "; ".join(told)


def figure(value: float) -> str:
    """Three figures, with any zeros at the end."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def ratio(value: float | None) -> str:
    return _NONE if value is None else f"{value:.{1 if value >= 10 else 2}f}x"


def summaries(b: Benchmark, group: str) -> list[str]:
    return [
        f"Geometric mean of {counted(s['cases'], 'gain')}: {ratio(s['geometric_mean'])}. "
        f"Worst: {ratio(s['worst'])}, at {s['worst_case']}."
        for s in b["summaries"]
        if s["group"] == group
    ]


def skipped(reasons: Iterable[dict[str, str]]) -> list[str]:
    return list({f"Skipped {name}: {why}": None for each in reasons for name, why in each.items()})


def machine(b: Benchmark) -> str:
    m = b["machine"]
    return f"{formats.machine(m)}, {b['instruction_set']}, torch {m['torch']}."


def peaks(b: Benchmark) -> str:
    p = b["peaks"]
    memory = f"Memory reads at {p['bandwidth'] / 1e9:,.1f} GB/s."
    if not p["native"]:
        return (
            f"Without regard's kernels, PyTorch's matmul stands for the FMA peak, at "
            f"{p['fma'] / 1e9:,.0f} GFLOP/s, so shares are too high. {memory}"
        )
    return (
        f"The FMA peak is {p['fma'] / 1e9:,.0f} GFLOP/s, of which PyTorch's matmul reaches "
        f"{p['matmul'] / p['fma']:.0%}. {memory}"
    )


def _rows(case: Timed) -> Iterable[Sequence[str]]:
    for entrant in case["entrants"]:
        indent = "" if entrant["role"] == "regard" else "  "
        yield [indent + label(case, entrant), *cells(case, entrant)]
        if told := facts(case, entrant):
            yield from ([f"    {text}"] for text in textwrap.wrap(told, 76))
