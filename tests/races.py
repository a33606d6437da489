"""Runs a case of `regard bench` as briefly as it can be run."""

from dataclasses import replace
from types import SimpleNamespace

from regard.studies.bench.standings import hold, measure

PEAKS = {"fma": 1e9, "matmul": 8e8, "bandwidth": 1e8, "native": True}


def once(case, rounds=1):
    def race():
        return replace(case.race(), least_rounds=rounds, rest=0.0)

    timed = measure("test", SimpleNamespace(group=case.group, name=case.name, race=race), 0)
    hold(timed, PEAKS)
    return timed


def entrants(timed):
    return {entrant["name"]: entrant for entrant in timed["entrants"]}
