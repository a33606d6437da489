"""From a race's times to its medians, its gain and its shares of the machine's peaks."""

from collections.abc import Sequence
from statistics import geometric_mean

import numpy as np

from regard.report.bench.measurements import Bound, Entrant, Peaks, Reading, Summary, Timed
from regard.studies.bench.race import Entry, Record, Runner
from regard.studies.specimens.seeding import seeded


def measure(suite: str, entry: Entry, seconds: float) -> Timed:
    """regard first, then the peers from the fastest, then the asides. `hold` adds the shares."""
    with seeded():
        race = entry.race()
        records = race.run(seconds)
    flops, read = race.work() if race.work else (race.flops, race.bytes)
    ours, *others = (
        _entrant(runner, record) for runner, record in zip(race.runners, records, strict=True)
    )
    peers = sorted((e for e in others if e["role"] == "peer"), key=lambda e: e["seconds"]["value"])
    return Timed(
        suite=suite,
        group=entry.group,
        name=entry.name,
        detail=race.detail,
        backend=", ".join(sorted(records[0].backends)),
        rounds=len(records[0].seconds),
        flops=flops,
        bytes=read,
        bound=None,
        entrants=[ours, *peers, *(e for e in others if e["role"] != "peer")],
        peer=peers[0]["name"] if peers else None,
        gain=peers[0]["seconds"]["value"] / ours["seconds"]["value"] if peers else None,
        skipped=race.skipped,
    )


def hold(case: Timed, peaks: Peaks) -> None:
    """Fills in the peak that binds the case, and its entrants' shares of that."""
    floors: dict[Bound, float] = {
        "fma": (case["flops"] or 0) / peaks["fma"],
        "memory": (case["bytes"] or 0) / peaks["bandwidth"],
    }
    if floor := max(floors.values()):
        case["bound"] = max(floors, key=floors.__getitem__)
        for entrant in case["entrants"]:
            if entrant["same_work"]:
                entrant["share"] = floor / entrant["seconds"]["value"]


def _entrant(runner: Runner, record: Record) -> Entrant:
    low, median, high = np.quantile(record.seconds, [0.25, 0.5, 0.75]).tolist()
    return Entrant(
        name=runner.name,
        role=runner.role,
        seconds=Reading(value=median, low=low, high=high),
        same_work=runner.same_work,
        share=None,
        memory_bytes=record.memory_bytes,
        error=runner.error,
        compile_seconds=runner.compile_seconds,
        facts=runner.facts(median),
    )


def summary(group: str, cases: Sequence[Timed]) -> Summary:
    gains = {c["name"]: c["gain"] for c in cases if c["group"] == group and c["gain"]}
    worst = min(gains, key=gains.__getitem__)
    return Summary(
        group=group,
        cases=len(gains),
        geometric_mean=geometric_mean(gains.values()),
        worst=gains[worst],
        worst_case=worst,
    )
