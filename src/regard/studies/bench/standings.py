"""From a race's times to its medians, its gain and its shares of the machine's peaks."""

from collections.abc import Sequence
from statistics import geometric_mean

import numpy as np

from regard.measurements import Bound, Entrant, Peaks, Reading, Summary, Timed
from regard.studies.bench.race import Entry, Record, Runner
from regard.studies.bench.timing import seeded


def measure(suite: str, entry: Entry, seconds: float, peaks: Peaks) -> Timed:
    """regard first, then the peers from the fastest, then the asides."""
    with seeded():
        race = entry.race()
        records = race.run(seconds)
    flops, read = race.work() if race.work else (race.flops, race.bytes)
    floors: dict[Bound, float] = {"fma": (flops or 0) / peaks["fma"]}
    floors["memory"] = (read or 0) / peaks["bandwidth"]
    bound = max(floors, key=floors.__getitem__)
    ours, *others = (
        _entrant(runner, record, floors[bound])
        for runner, record in zip(race.runners, records, strict=True)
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
        bound=bound if floors[bound] else None,
        entrants=[ours, *peers, *(e for e in others if e["role"] != "peer")],
        peer=peers[0]["name"] if peers else None,
        gain=peers[0]["seconds"]["value"] / ours["seconds"]["value"] if peers else None,
        skipped=race.skipped,
    )


def _entrant(runner: Runner, record: Record, floor: float) -> Entrant:
    low, median, high = np.quantile(record.seconds, [0.25, 0.5, 0.75]).tolist()
    return Entrant(
        name=runner.name,
        role=runner.role,
        seconds=Reading(value=median, low=low, high=high),
        share=floor / median if floor and runner.same_work else None,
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
