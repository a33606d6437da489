"""What `regard doctor` finds, as plain data and for a terminal."""

from collections.abc import Sequence
from typing import TypedDict

from rich.console import RenderableType

from regard.errors import counted
from regard.report import formats
from regard.report.layout import labelled, line, paragraphs


class Check(TypedDict):
    name: str
    usable: bool
    note: str  # Why not; or else a version, if anything.
    fix: str


class Diagnosis(TypedDict):
    """What `regard doctor --json` prints."""

    versions: dict[str, str]
    system: str
    processor: str
    memory_bytes: int | None
    instruction_set: str  # Of the kernels in use, or "none".
    instruction_sets: list[str]  # All that are built and that the processor can run.
    threads: int
    cores: int  # That this process may use, counting each hardware thread.
    bfloat16: bool  # Whether training multiplies in it by default.
    devices: list[str]
    backends: list[Check]  # In the order in which they are offered a call.
    kernels: list[Check]
    peers: list[Check]  # Only `regard bench` needs them.
    advice: list[str]


def diagnosis(d: Diagnosis) -> RenderableType:
    others = [name for name in d["instruction_sets"] if name != d["instruction_set"]]
    also = f"; also {formats.listing(others)}" if others else ""
    narrow = "native: wide models train in it" if d["bfloat16"] else "not native: float32 is used"
    machine = {
        "Versions": ", ".join(f"{name} {number}" for name, number in d["versions"].items()),
        "System": d["system"],
        "Processor": d["processor"],
        "Memory": formats.size(d["memory_bytes"]) if d["memory_bytes"] else "",
        "Instruction set": d["instruction_set"] + also,
        "Threads": f"{d['threads']}, on {counted(d['cores'], 'core')}",
        "bfloat16": narrow,
        "Devices": ", ".join(d["devices"]),
    }
    checks = [*d["backends"], *d["kernels"], *d["peers"]]
    fixes = dict.fromkeys([*(check["fix"] for check in checks if check["fix"]), *d["advice"]])
    return paragraphs(
        [
            labelled("Machine", machine.items()),
            _checks("Backends, in order of choice", d["backends"], "works"),
            _checks("Native kernels", d["kernels"], "works"),
            _checks("Peers for regard bench", d["peers"], ""),
            *([line(fix, "yellow") for fix in fixes] or [line("Nothing to fix.", "green")]),
        ]
    )


def _checks(heading: str, checks: Sequence[Check], fine: str) -> RenderableType:
    told = (c["note"] or fine if c["usable"] else f"unusable: {c['note']}" for c in checks)
    return labelled(heading, zip((c["name"] for c in checks), told, strict=True))
