"""The results of `regard bench gpu`, and their table. Times are medians, in seconds."""

from typing import TypedDict

from rich.console import Group, RenderableType

from regard.report.layout import line, paragraphs
from regard.report.table import Table


class GpuPeer(TypedDict):
    peer: str
    forward: float
    forward_backward: float | None  # None for a step of decoding.
    speedup: float  # The peer's time over regard's, with backward if there is one.
    error: float  # The largest relative difference in norm, of the output or a gradient.


class GpuCase(TypedDict):
    name: str
    shape: list[int]
    backend: str
    rounds: int
    forward: float
    forward_backward: float | None
    peers: list[GpuPeer]  # The fastest first.
    skipped: dict[str, str]  # Why a peer could not run the case.


class GpuBenchmark(TypedDict):
    suite: str
    card: str
    versions: dict[str, str]
    cases: list[GpuCase]


def table(b: GpuBenchmark) -> RenderableType:
    rows: list[list[str]] = []
    notes = []
    for n, case in enumerate(b["cases"]):
        if not n or case["shape"] != b["cases"][n - 1]["shape"]:
            rows.append([str(case["shape"])])
        rows.append([f"  {case['name']} ({case['backend']})", *_cells(case, None)])
        rows += [[f"    {peer['peer']}", *_cells(peer, case)] for peer in case["peers"]]
        for peer, why in case["skipped"].items():
            notes.append(line(f"Skipped {peer} on {case['name']}: {why}", "yellow"))
    header = ["Milliseconds", "Forward", "Gain", "+ backward", "Gain"]
    versions = ", ".join(f"{name} {version}" for name, version in b["versions"].items())
    about = (
        "Shapes are [batch, head, key, dim]. Under each case of regard's, with its backend, are "
        "the peers. Gain is a peer's time over regard's."
    )
    setting = line(f"Medians in bfloat16. {b['card']}, {versions}.", "dim")
    return paragraphs([Group(Table(header, rows), line(about, "dim"), *notes), setting])


def _cells(own: GpuCase | GpuPeer, ours: GpuCase | None) -> list[str]:
    def pair(seconds: float | None, against: float | None) -> list[str]:
        if seconds is None:
            return ["", ""]
        return [f"{seconds * 1e3:.3f}", f"{seconds / against:.2f}x" if against else ""]

    forward, both = (ours["forward"], ours["forward_backward"]) if ours else (None, None)
    return pair(own["forward"], forward) + pair(own["forward_backward"], both)
