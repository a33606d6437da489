"""Several programs that do one piece of work, timed in turns."""

import gc
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from regard.measurements import Role

REGARD = "regard"


@dataclass(frozen=True, eq=False)
class Runner:
    name: str
    run: Callable[[int], object]  # Takes the turn with this number.
    role: Role = "peer"
    error: float | None = None
    compile_seconds: float | None = None
    # From its median seconds to whatever else is worth telling, once the race is run.
    facts: Callable[[float], dict[str, float]] = lambda seconds: {}


@dataclass(frozen=True)
class Race:
    """regard runs first. All have been checked to agree, and so have run once."""

    group: str
    name: str
    runners: Sequence[Runner]
    flops: float | None = None  # Of a mean turn, as are the bytes and the times.
    bytes: float | None = None
    skipped: dict[str, str] = field(default_factory=dict)
    turns: int = 1  # Different pieces of work in a round, such as batches. The last is the largest.
    least_rounds: int = 5
    rest: float = 0.0  # Seconds before each turn, for another program's threads to stop spinning.

    def rounds(self, seconds: float) -> list[list[float]]:
        """Each runner's mean turn in each round, for about `seconds`.

        They alternate at every turn, so that a change in the machine's load falls on all. The
        order turns round every other time, so that none always follows the same one.
        """
        times: dict[Runner, list[float]] = {runner: [] for runner in self.runners}
        order, done, end = list(self.runners), 0, time.perf_counter() + seconds
        gc.collect()
        while done < self.least_rounds or time.perf_counter() < end:
            spent = dict.fromkeys(order, 0.0)
            for turn in range(self.turns):
                for runner in order:
                    spent[runner] += self._time(runner, turn)
                order[1:] = order[:0:-1]
            for runner in order:
                times[runner].append(spent[runner] / self.turns)
            done += 1
        return list(times.values())

    def _time(self, runner: Runner, turn: int) -> float:
        if self.rest:
            time.sleep(self.rest)
        began = time.perf_counter()
        runner.run(turn)
        return time.perf_counter() - began


def missing(error: ImportError, package: str) -> str:
    return f"{error}. It needs: pip install {package}"
