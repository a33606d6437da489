"""Several programs that do one piece of work, timed in turns."""

import gc
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from regard.backends.dispatch import watch_backends
from regard.errors import RegardError
from regard.report.bench.measurements import Role
from regard.studies.bench import resident

REGARD = "regard"


class Unavailable(RegardError):
    """A case lacks something from outside, such as a published model. The others can go on."""


@dataclass(frozen=True, eq=False)
class Runner:
    name: str
    run: Callable[[int], Any]  # Takes the turn with this number.
    role: Role = "peer"
    error: float | None = None
    compile_seconds: float | None = None
    # From its median seconds to whatever else is worth telling, once the race is run.
    facts: Callable[[float], dict[str, float]] = lambda seconds: {}
    same_work: bool = True  # Whether the race's FLOPs and bytes are its own.
    own_clock: bool = False  # Whether `run` returns the seconds that count.


@dataclass
class Record:
    seconds: list[float] = field(default_factory=list)  # Its mean turn, in each round.
    memory_bytes: int | None = None
    backends: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Race:
    """regard runs first. All have been checked to agree, and so have run before."""

    runners: Sequence[Runner]
    flops: float | None = None  # Of a mean turn, as are the bytes and the times.
    bytes: float | None = None  # Only where they are too many for a processor's caches.
    # Gives those two, where they are known only once the race is run.
    work: Callable[[], tuple[float, float]] | None = None
    skipped: dict[str, str] = field(default_factory=dict)
    detail: str = ""
    turns: int = 1  # Different pieces of work in a round, such as batches.
    least_rounds: int = 3
    rest: float = 0.0  # Seconds before each turn, for another program's threads to stop spinning.

    def run(self, seconds: float) -> list[Record]:
        """Each runner's rounds, for about `seconds`. The first round's last turn gives the memory.

        They alternate at every turn, so that a change in the machine's load falls on all. Those
        after the first keep changing direction, so that none always follows the same one. Weighing
        hands pages back to the system, so of four rounds or more the first is left out.
        """
        records = {runner: Record() for runner in self.runners}
        order, done = list(self.runners), 0
        gc.collect()
        end = time.perf_counter() + seconds
        while done < self.least_rounds or time.perf_counter() < end:
            for record in records.values():
                record.seconds.append(0.0)
            for turn in range(self.turns):
                weighs = not done and turn == self.turns - 1 and resident.measurable()
                for runner in order:
                    rise = resident.watch() if weighs else None
                    self._take(runner, turn, records[runner])
                    if rise:
                        records[runner].memory_bytes = rise()
                order[1:] = order[:0:-1]
            done += 1
        for record in records.values() if done > 3 else ():
            del record.seconds[0]
        return list(records.values())

    def _take(self, runner: Runner, turn: int, record: Record) -> None:
        if self.rest:
            time.sleep(self.rest)
        with watch_backends() as backends:
            began = time.perf_counter()
            told = runner.run(turn)
            took = time.perf_counter() - began
        record.seconds[-1] += (told if runner.own_clock else took) / self.turns
        record.backends |= backends


class Entry(Protocol):
    """A case of a suite. It builds nothing until it is raced."""

    @property
    def group(self) -> str: ...

    @property
    def name(self) -> str: ...

    def race(self) -> Race: ...


def missing(error: Exception, package: str) -> str:
    return f"{error}. It needs: pip install {package}"
