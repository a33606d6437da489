"""Each task with a little data, for the tests of devices."""

from dataclasses import dataclass

import numpy as np

from regard.data.grammar import generate
from regard.models.names import resolve
from regard.tasks.job import Job
from regard.tasks.names import task_named
from regard.tasks.options import Options
from tests.graphs import write_graph
from tests.series import monthly, saved
from tests.workbench import write_lines, write_pairs

SIZE = "layers=1, dim=32, heads=2"
# The first of each task has attention.
MODELS = {
    "translation": [
        f"transformer({SIZE})",
        "gru(dim=32)",
        "lstm(dim=32, layers=2):bahdanau",
        "gru(dim=32):coverage + pointer",
        "lstm(dim=32, input_feeding=true):luong-general",
    ],
    "language": [f"gpt({SIZE}):rope", f"gpt({SIZE}):learned", "lstm(dim=32)", "conv(dim=32)"],
    "recall": [f"gpt({SIZE})", "gru(dim=32)"],
    "sentiment": [f"encoder({SIZE})", "bag-of-words", "gru(dim=32)", "conv(dim=32)"],
    "image": [f"vit({SIZE})"],
    "video": [f"vit({SIZE})"],
    "graph": ["graph(dim=32, heads=2)", "mean", "graph(dim=32, heads=2):graphormer"],
    "forecast": [f"forecaster({SIZE})", f"forecaster({SIZE}, causal=true)"],
}
EACH_MODEL = [(task, model) for task, models in MODELS.items() for model in models]


@dataclass(frozen=True)
class Small:
    settings: dict  # For training.
    inspected: object
    use: tuple = ()  # A command that uses a run, and the arguments that follow the run.


def small(task, folder):
    pairs = [pair for pair in generate(400).pairs if len(pair.source.split()) <= 12]
    lines = write_lines(folder / "lines.txt", [pair.source for pair in pairs[:4]])
    match task:
        case "translation":
            settings = {"data": write_pairs(folder / "pairs.tsv", pairs), "batch_size": 256}
            use = "translate", "--input", lines, "--align", folder / "links.txt"
            return Small(settings, pairs[0].source, use)
        case "language":
            data = write_lines(folder / "text.txt", [pair.target for pair in pairs])
            settings = {"data": data, "context": 32, "batch_size": 8, "documents": "lines"}
            return Small(settings, "le chat", ("generate", "le", "--top-p", 0.9, "--top-k", 9))
        case "recall":
            return Small({"pairs": [2, 4], "keys": 8, "batch_size": 96, "lr": 0.01}, "1 9 2 10 1")
        case "sentiment":
            rows = [f"{p.source}\t{'ab'[len(p.source) % 2]}" for p in pairs]
            data = write_lines(folder / "texts.tsv", ["text\tlabel", *rows])
            return Small({"data": data}, pairs[0].source, ("predict", "--input", lines))
        case "image" | "video":
            shape = (16, 16, 3) if task == "image" else (4, 16, 16, 3)
            x = np.random.default_rng(0).integers(256, size=(40, *shape), dtype=np.uint8)
            np.savez(folder / "all.npz", x=x, y=np.arange(40) % 2)
            np.save(one := folder / "one.npy", x[:1])
            return Small({"data": folder / "all.npz"}, one, ("predict", "--input", one))
        case "graph":
            use = "predict", "--input", write_lines(folder / "ids.txt", ["n7", "n14"])
            return Small({"data": write_graph(folder / "graph")}, "n7", use)
    data = saved(monthly(), folder / "sales.csv")
    return Small({"data": data}, data, ("predict", "--input", data))


def trainer_on(device, task, model, folder):
    kind = task_named(task)
    prepared = kind(Options(**{**kind.defaults, **small(task, folder).settings}, steps=9), [model])
    job = Job(model, resolve(model, prepared.terms.scale, task), 0, prepared, device=device)
    return job._trainer(0.01, folder)
