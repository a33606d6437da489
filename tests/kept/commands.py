"""The commands that made the folders in format-1/, from the generated data beside them.

Later releases must open those folders as they are, so nothing here may change, and they are never
made again. A new format gets a folder of its own: `python -m tests.kept.make format-N`.
"""

import json
from pathlib import Path

from tests.workbench import succeeds

KEPT = Path(__file__).with_name("format-1")
_SIZE, _WIDER = "layers=1, dim=8, heads=2", "layers=1, dim=12, heads=2, dropout=0"
_MODELS = {
    "translation": [
        f"transformer({_WIDER})",
        "--vocabulary",
        330,
        "--beam",
        1,
        "--split",
        "54,0,6",
    ],
    "language": [f"gpt({_WIDER}):rope", "--context", 16, "--batch-size", 16],
    "recall": [f"gpt({_SIZE})", "--pairs", 4, "--config", "data/recall.toml"],
    "sentiment": [f"encoder({_SIZE})", "--vocabulary", 280],
    "image": [f"vit({_SIZE})"],
    "video": [f"vit({_SIZE})"],
    "graph": ["graph(dim=8, heads=2)"],
    "forecast": [f"forecaster({_SIZE})"],
}
DATA = {
    "translation": "pairs.tsv",
    "language": "text.txt",
    "sentiment": "labels.tsv",
    "image": "pictures.npz",
    "video": "clips.npz",
    "graph": "graph",
    "forecast": "sales.csv",
}
TASKS = list(_MODELS)
_USES = {
    "translation": ["translate", "--input", "data/lines.txt", "--beam", 2],
    "language": ["generate", "Le ", "--temperature", 0, "--max-tokens", 12],
    "sentiment": ["predict", "--input", "data/lines.txt"],
    "image": ["predict", "--input", "data/picture.npy"],
    "video": ["predict", "--input", "data/clip.npy"],
    "graph": ["predict", "--input", "data/ids.txt"],
    "forecast": ["predict", "--input", "data/sales.csv"],
}


def data(task):
    return ["--data", f"data/{DATA[task]}"] if task in DATA else []


def training(task, verb="train"):
    steps = "--steps", 150 if task in ("translation", "language") else 20, "--precision", "float32"
    rate = [] if task == "recall" else ["--lr", 0.03]
    return [verb, task, *data(task), *steps, *rate, "-m", *_MODELS[task]]


COMPARING = [*training("translation", "compare"), "-m", "gru(dim=8):bahdanau"]


def using(task, run):
    verb, *flags = _USES[task]
    return [verb, run, *flags]


def observed(task, run):
    """What a run scores on its data, and what it answers."""
    beam = ["--beam", 1] * (task == "translation")
    scored = json.loads(succeeds("evaluate", run, *data(task), *beam, "--json").out)
    said = succeeds(*using(task, run)).out if task in _USES else ""
    return {"metrics": scored["metrics"], "overlap": scored.get("overlap"), "said": said}
