"""Makes the folders that are kept of a new format."""

import json
import os
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np

from regard.data.grammar import generate
from regard.training import folder
from regard.training.trainer import Trainer
from tests.graphs import write_graph
from tests.kept.commands import COMPARING, TASKS, observed, training
from tests.series import monthly, saved
from tests.workbench import command, succeeds, write_lines, write_pairs


def write_data(data):
    pairs = [pair for pair in generate(600).pairs if len(pair.source.split()) <= 7][:60]
    write_pairs(data / "pairs.tsv", pairs)
    write_lines(data / "lines.txt", [pair.source for pair in pairs[:3]])
    write_lines(data / "text.txt", [pair.target for pair in pairs])
    labelled = [f"{pair.source}\tenglish\n{pair.target}\tfrench" for pair in pairs[:30]]
    write_lines(data / "labels.tsv", ["text\tlabel", *labelled])
    for name, shape in (("picture", (8, 8, 1)), ("clip", (2, 8, 8, 1))):
        noise = np.random.default_rng(0).integers(128, size=(30, *shape), dtype=np.uint8)
        noise[::2] += 127
        np.savez(data / f"{name}s.npz", x=noise, y=np.arange(30) % 2)
        np.save(data / f"{name}.npy", noise[:2])
    write_graph(data / "graph")
    write_lines(data / "ids.txt", ["n7", "n14"])
    saved(monthly(), data / "sales.csv")
    write_lines(data / "recall.toml", ["keys = 8", "batch_size = 48", "rates = [0.003, 0.03]"])


def keep(name):
    """Moves the one folder under runs/, and gives the name that it had."""
    (made,) = Path("runs").iterdir()
    made.rename(name)
    return made.name


def write_runs():
    expected, save = {}, Trainer._save
    for task in TASKS:
        succeeds(*training(task))
        expected[task] = {"folder": keep(task), **observed(task, task)}
        Path(task, folder.CHECKPOINT).unlink()

    def save_and_stop(trainer):
        save(trainer)
        if trainer.tally.step == 18:
            raise KeyboardInterrupt

    with patch.object(Trainer, "_save", save_and_stop):
        command(*training("forecast"))
    keep("unfinished")
    succeeds(*COMPARING, "--out", "runs/compared")
    shutil.copy(Path("runs/compared", folder.RESULTS), "comparison.json")
    shutil.rmtree("runs")
    Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    (Path(__file__).with_name(sys.argv[1]) / "data").mkdir(parents=True)
    os.chdir(Path(__file__).with_name(sys.argv[1]))
    write_data(Path("data"))
    write_runs()
