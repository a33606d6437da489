"""Kills one run twenty times, and checks that it ends in the weights of an unbroken run. On Linux.

kills.py [train|compare] [--signal KILL|TERM|INT] [--seed S] [--kills N]

The command is `python -m regard` on generated pairs, with dropout, and is only watched from
outside. It is frozen to see what it is doing, so the place that is printed is where the signal
fell. The moments are drawn for each phase, in the CPU time that the phase took when unbroken.
"""

import argparse
import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from regard.data.grammar import generate
from regard.training import folder, tensor_files

MODELS = {"train": ["transformer(layers=1, dim=32, heads=2, dropout=0.2)"]}
MODELS["compare"] = [*MODELS["train"], "gru(dim=32, dropout=0.2):bahdanau"]
FLAGS = ["--steps", "300", "--batch-size", "256", "--split", "900,20,80", "--device", "cpu"]
STARTING, TRAINING, SAVING, SCORING, REPORTING = PHASES = (
    *("start-up", "training", "saving", "scoring", "reporting"),
)
Place = tuple[int, str]  # How many models have been scored, and the phase.


class Attempt:
    """One process of the command."""

    def __init__(self, words: list[str], out: Path) -> None:
        self.out, self.log, self.models = out, out.with_suffix(".log"), words.count("-m")
        self.old_drafts = self.drafts()
        with self.log.open("w") as log:
            command = [sys.executable, "-m", "regard", *words, "--out", str(out)]
            self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=log)

    def drafts(self) -> set[Path]:
        return set(self.out.rglob("*.partial"))

    def glimpses(self) -> Iterator[tuple[Place, float]]:
        """Where the process is, and the CPU time that it has taken since. It is frozen at each."""
        pid, before = self.process.pid, 0.0
        while True:
            os.kill(pid, signal.SIGSTOP)
            found = os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            if found.si_code != os.CLD_STOPPED:
                return
            ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
            now, place = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), self.place()
            yield place, now - before
            before = now
            os.kill(pid, signal.SIGCONT)
            time.sleep(0.05 if place[1] == STARTING else 0.005)

    def place(self) -> Place:
        done, trained = (len([*self.out.rglob(name)]) for name in (folder.SCORED, folder.WEIGHTS))
        said = self.log.read_text()
        if self.drafts() - self.old_drafts:
            return done, SAVING
        if " folder: " not in said:
            return done, STARTING
        if done == self.models:
            return done, REPORTING
        if trained > done:
            return done, SCORING
        return done, TRAINING if "Training " in said else STARTING

    def end(self, number: int = 0) -> tuple[int, str]:
        """The exit status, and all that was said."""
        for each in filter(None, (number, signal.SIGCONT)):
            self.process.send_signal(each)
        return self.process.wait(), self.log.read_text()


def plan(
    spent: Counter[Place], models: int, kills: int, draw: random.Random
) -> list[tuple[Place, float]]:
    """Each kill's place, and the CPU time to wait there. To hit a save, it waits in training."""
    phases = PHASES if models > 1 else PHASES[:-1]
    places = [(draw.randrange(models), phases[n % len(phases)]) for n in range(kills)]
    chosen = []
    for model in range(models):
        own = [phase for m, phase in places if m == model and phase in (TRAINING, SAVING)]
        shares = pairwise([0.0, *sorted(draw.uniform(0, 1.2) for _ in own)])
        draw.shuffle(own)
        for phase, (first, last) in zip(own, shares, strict=True):
            chosen.append(((model, phase), (last - first) * spent[model, TRAINING]))
        again = [(model, SCORING)] * places.count((model, SCORING))
        chosen += [(place, draw.uniform(0, 0.6) * spent[place]) for place in again]
    again = [(models, REPORTING) for _, phase in places if phase == REPORTING]
    chosen += [(place, draw.uniform(0, 0.5) * spent[place]) for place in again]
    for _ in range(kills - len(chosen)):
        early = (0, STARTING), draw.uniform(0, 0.9) * spent[0, STARTING]
        chosen.insert(draw.randrange(len(chosen)), early)
    return chosen


def await_moment(attempt: Attempt, wanted: Place, wait: float) -> Place | None:
    """Leaves the process frozen, at that moment or the first after it. None if it has ended."""
    model, phase = wanted
    for place, seconds in attempt.glimpses():
        if phase == STARTING or place == (model, TRAINING if phase == SAVING else phase):
            wait -= seconds
        passed = phase != STARTING and place[1] != STARTING and place[0] > model
        passed |= phase in (TRAINING, SAVING) and place == (model, SCORING)
        if passed or (wait <= 0 and (phase == STARTING or place == wanted)):
            return place
    return None


def same_weights(whole: Path, broken: Path) -> bool:
    """Of every model, and of its last checkpoint with the optimiser's state."""
    paths = [*whole.rglob(folder.WEIGHTS), *whole.rglob(folder.CHECKPOINT)]
    for path in paths:
        a, b = (tensor_files.read(x)[0] for x in (path, broken / path.relative_to(whole)))
        if a.keys() != b.keys() or not all(torch.equal(a[name], b[name]) for name in a):
            return False
    return bool(paths)


def main(command: str, number: signal.Signals, seed: int, kills: int, home: Path) -> bool:
    pairs = generate(1000).pairs
    (home / "pairs.tsv").write_text("".join(f"{p.source}\t{p.target}\n" for p in pairs), "utf-8")
    words = [command, "--data", str(home / "pairs.tsv"), *FLAGS]
    words += [word for model in MODELS[command] for word in ("-m", model)]
    whole, spent = Attempt(words, home / "whole"), Counter[Place]()
    for place, seconds in whole.glimpses():
        spent[place] += seconds
    if (ended := whole.end())[0]:
        sys.exit(ended[1])

    fell, tidy, out = Counter[str](), True, home / "broken"
    for moment in plan(spent, whole.models, kills, random.Random(seed)):
        attempt = Attempt(words, out)
        if (place := await_moment(attempt, *moment)) is None:
            sys.exit(f"The command ended before kill {fell.total() + 1}:\n{attempt.end()[1]}")
        what = "".join(f" {p.name.split('.')[0]}" for p in attempt.drafts() - attempt.old_drafts)
        status, said = attempt.end(number)
        steps = [tensor_files.read_notes(path)["step"] for path in out.rglob(folder.CHECKPOINT)]
        fell[place[1]] += 1
        print(f"{fell.total():2}. {place[1] + what:24} status {status}, steps saved: {sum(steps)}")
        if status not in (-number, 128 + number) or re.search("Traceback|Error", said):
            tidy = False
            print(said)
    if (ended := Attempt(words, out).end())[0]:
        sys.exit(ended[1])

    same, left = same_weights(whole.out, out), [*out.rglob("*.partial"), *out.rglob(".lock")]
    print(f"{number.name} fell in", ", ".join(f"{phase} {fell[phase]}" for phase in PHASES))
    print(f"The weights are {'the same, bit for bit' if same else 'DIFFERENT'}.")
    print(f"{len(left)} stray files are left.")
    return same and tidy and not left and all(fell[phase] for phase in PHASES[:-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("command", nargs="?", choices=MODELS, default="train")
    parser.add_argument("--signal", choices=("KILL", "TERM", "INT"), default="KILL")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kills", type=int, default=20)
    given = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's & would have it ignored.
    with TemporaryDirectory() as home:
        number = signal.Signals[f"SIG{given.signal}"]
        sys.exit(not main(given.command, number, given.seed, given.kills, Path(home)))
