"""The fixed suites of `regard bench`, as tables for a terminal."""

from collections.abc import Sequence

from rich.console import Group, RenderableType

from regard.measurements import (
    Against,
    Benchmark,
    GraphCost,
    GraphTimed,
    Growth,
    ScanTimed,
    Steps,
    Timed,
    TranslationBenchmark,
)
from regard.report import formats
from regard.report.layout import line, paragraphs
from regard.report.table import Table


def benchmark(b: Benchmark) -> RenderableType:
    parts = [_timings(b["cases"])] if b["cases"] else []
    parts += [_graphs(b["graphs"])] if b["graphs"] else []
    parts += [_scans(b["scans"])] if b["scans"] else []
    parts += [_growth(b["growth"])] if b["growth"] else []
    parts += [_steps(b["steps"])] if b["steps"] else []
    cases: list[Timed | GraphTimed | ScanTimed | Growth | Steps]
    cases = [*b["cases"], *b["graphs"], *b["scans"], *b["growth"], *b["steps"]]
    backends = formats.listing(sorted({case["backend"] for case in cases}))
    return paragraphs([*parts, line(f"Medians in float32. {_setting(b, backends)}", "dim")])


def translation(b: TranslationBenchmark) -> RenderableType:
    base = {r["beam"]: r["seconds"] for r in b["results"] if r["program"] == "transformers"}
    rows: list[list[str]] = []
    for r in b["results"]:
        if (subheading := [f"Beam {r['beam']}"]) not in rows:
            rows.append(subheading)
        gain = f"{base[r['beam']] / r['seconds']:.2f}x" if base else "–"
        speed = f"{r['seconds']:,.1f}", f"{r['tokens'] / r['seconds']:,.0f}", gain
        same = "" if r["program"] == "regard" else f"{r['same_lines']:,} of {b['lines']:,}"
        rows.append([f"  {r['program']} {r['version']}", *speed, same])
    lines = formats.count(b["lines"], "line" if b["data"] else "generated sentence")
    lines += f" of {b['data']}" if b["data"] else ""
    note = (
        f"{b['model']} in float32, on {lines}, in batches "
        f"of {b['batch_size']}. Gain is over transformers. Same lines have exactly regard's tokens."
    )
    table = Table(["Translating", "Seconds", "Tokens/s", "Gain", "Same lines"], rows)
    skipped = [line(f"Skipped {name}: {why}", "yellow") for name, why in b["skipped"].items()]
    setting = line(_setting(b, b["backend"]), "dim")
    return paragraphs([Group(table, line(note, "dim"), *skipped), setting])


def _setting(b: Benchmark | TranslationBenchmark, backends: str) -> str:
    m = b["machine"]
    return (
        f"Backend: {backends} ({b['instruction_set']}). "
        f"{m['processor']}, {formats.count(m['threads'], 'thread')}, torch {m['torch']}."
    )


def _timings(cases: Sequence[Timed]) -> RenderableType:
    def numbers(against: Against) -> list[str]:
        cells = []
        for t in filter(None, (against["forward"], against["forward_backward"])):
            cells += [f"{t['regard'] * 1e3:.2f}", f"{t['sdpa'] * 1e3:.2f}", f"{t['speedup']:.2f}x"]
        return cells

    rows: list[list[str]] = []
    for case in cases:
        if (subheading := [str(case["shape"])]) not in rows:
            rows.append(subheading)
        if case["others"]:
            rows.append([f"  {case['name']}"])
            rows += [[f"    {peer['peer']}", *numbers(peer)] for peer in (case, *case["others"])]
        else:
            rows.append([f"  {case['name']}", *numbers(case)])
    header = ["Milliseconds", "Forward", "SDPA", "Gain", "+ backward", "SDPA", "Gain"]
    note = "Shapes are [batch, head, time, dim]. Of several ways to call SDPA, the best is first."
    return Group(Table(header[: max(map(len, rows))], rows), line(note, "dim"))


def _graphs(cases: Sequence[GraphTimed]) -> RenderableType:
    def compared(ours: float | None, peer: float | None) -> list[str]:
        gain = f"{peer / ours:.1f}x" if ours and peer else "–"
        return [*("–" if x is None else f"{x:,.0f}" for x in (ours, peer)), gain]

    def figures(cost: GraphCost | None) -> tuple[float | None, float | None]:
        if cost is None:
            return None, None
        size = cost["resident_bytes"]
        return cost["forward_backward"] * 1e3, None if size is None else size / 1e6

    rows: list[list[str]] = []
    for case in cases:
        rows.append([f"{case['name']}, {case['dim']} wide, {case['heads']} heads"])
        for way in case["ways"]:
            time, memory = map(compared, figures(way["regard"]), figures(way["peer"]))
            rows.append([f"  {way['edges']} edges", *time, *memory])
    header = ["Forward and backward", "ms", "Peer", "Gain", "MB", "Peer", "Gain"]
    note = (
        f"Whole layers on {cases[0]['nodes']:,} nodes and {cases[0]['edges']:,} random edges. The "
        "peer is torch_geometric. Raw edges come unsorted to each call; prepared ones are sorted, "
        "with their loops, beforehand for both. Memory is the resident peak that the pass adds."
    )
    skipped = {f"Skipped {name}: {why}": None for c in cases for name, why in c["skipped"].items()}
    return Group(Table(header, rows), line(note, "dim"), *(line(s, "yellow") for s in skipped))


def _scans(scans: Sequence[ScanTimed]) -> RenderableType:
    rows, notes = [], []
    for scan in scans:
        rows.append([scan["name"], *_milliseconds(scan["forward"], scan["forward_backward"]), ""])
        for peer in scan["beside"]:
            gain = peer["speedup"]
            verdict = f"{gain:.2f}x faster" if gain >= 1 else f"{1 / gain:.2f}x slower"
            times = _milliseconds(peer["forward"], peer["forward_backward"])
            rows.append([f"  {peer['peer']}", *times, verdict])
        notes += [line(f"Skipped {n}: {why}", "yellow") for n, why in scan["skipped"].items()]
    note = (
        f"Each scan is {scans[0]['shape']}: [batch, head, time, dim]. "
        "Peers that are not regard's are from transformers."
    )
    table = Table(["Milliseconds", "Forward", "+ backward", "The scan is"], rows)
    return Group(table, line(note, "dim"), *notes)


def _growth(cases: Sequence[Growth]) -> RenderableType:
    rows: list[list[str]] = []
    for g in cases:
        sizes = [g["added_bytes"], *filter(None, [g["resident_bytes"]])]
        rows += _two_lengths(g, [[size / 1e6 for size in pair] for pair in sizes], decimals=0)
    header = ["Forward and backward", "Milliseconds", "Tensors, MB", "Resident, MB"]
    note = "Memory is the peak that the pass adds. Resident memory includes the kernels' own."
    return Group(Table(header[: len(rows[-1])], rows), line(note, "dim"))


def _steps(cases: Sequence[Steps]) -> RenderableType:
    rows: list[list[str]] = []
    for s in cases:
        rows += _two_lengths(s, [[size / 1e3 for size in s["cache_bytes"]]], decimals=3)
    return Table(["A cached step after", "Milliseconds", "Cache, kB"], rows)


def _two_lengths(case: Growth | Steps, sizes: list[list[float]], decimals: int) -> list[list[str]]:
    rows = [[case["name"]]]
    for tokens, seconds, *held in zip(case["tokens"], case["seconds"], *sizes, strict=True):
        cells = [f"{seconds * 1e3:,.{decimals}f}", *(f"{size:,.1f}" for size in held)]
        rows.append([f"  {formats.count(tokens, 'token')}", *cells])
    ratios = [f"{b / a:,.2f}x" if a else "–" for a, b in (case["seconds"], *sizes)]
    return [*rows, [f"  {case['tokens'][1] / case['tokens'][0]:,.0f}x", *ratios]]


def _milliseconds(*seconds: float) -> list[str]:
    return [f"{each * 1e3:,.1f}" for each in seconds]
