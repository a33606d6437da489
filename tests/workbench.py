"""What the tests of models, training and commands share: tiny models, and ways to run them."""

import io
import os
import subprocess
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest
import torch

import regard
from regard.cli import main
from regard.data.vocabulary import SMALLEST, Vocabulary
from regard.models.architecture import Scale
from regard.models.names import resolve
from tests.harness import randomised

GRU, BAHDANAU = "gru(dim=16)", "gru(dim=16):bahdanau"
TRANSFORMER = "transformer(layers=1, dim=16, heads=2)"
TINY = Scale(dim=16, layers=2, dropout=0.0)
VOCABULARY = 30
BYTES = Vocabulary.learn([], SMALLEST)
QUICK = {"steps": 2, "batch_size": 256, "validations": 2, "beam": 1, "precision": "float32"}

MODELS = [
    *(f"{cell}{spec}" for cell in ("rnn", "gru", "lstm") for spec in ("", ":bahdanau")),
    "lstm(layers=2)",
    "lstm(layers=2):bahdanau",
    "rnn:luong-dot",
    "gru:luong-concat",
    "lstm:luong-general",
    "lstm(layers=2, input_feeding=true):luong-general",
    "gru:coverage",
    "lstm:luong-general + local-m(2)",
    "gru:scaled-dot + sinusoidal",
    "gru:bahdanau + learned",
    *(f"transformer:{position}" for position in ("sinusoidal", "learned", "rope", "none")),
    "transformer(norm=post)",
    "transformer:rope + sliding-window(4)",
    "transformer(cross=bahdanau):cosine",
    "transformer(cross=cross-layer):cross-layer + rope",
]
each_model = pytest.mark.parametrize("name", MODELS)


def network_of(name, vocabulary=VOCABULARY, scale=TINY):
    return randomised(resolve(name, scale).build(vocabulary))


def sentences(*lengths):
    """Random tokens, none of them special, and a mask that gives the rows these lengths."""
    tokens = torch.randint(3, VOCABULARY, (len(lengths), max(lengths)))
    return tokens, torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]


def write_pairs(path, pairs):
    path.write_text("".join(f"{pair.source}\t{pair.target}\n" for pair in pairs), "utf-8")
    return path


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def train(data, out, model=GRU, **settings):
    return _quietly(regard.train, model=model, data=data, out=out, **QUICK | settings)


def compare(data, out, models, **settings):
    return _quietly(regard.compare, models=models, data=data, out=out, **QUICK | settings)


def _quietly(study, **settings):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*length cap", regard.RegardWarning)
        return study("translation", progress=False, **settings)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@dataclass(frozen=True)
class Done:
    status: int
    out: str
    err: str


def command(*arguments):
    """Runs the command line in this process."""
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    return Done(ended.value.code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


def succeeds(*arguments):
    done = command(*arguments)
    assert done.status == 0, done.err
    return done


def refusal(*arguments):
    """The one message with which a command ends."""
    done = command(*arguments)
    assert (done.status, done.out) == (2, "")
    assert done.err.count("Error:") == 1
    assert done.err.splitlines()[-1].startswith("Error: ")
    return done.err.splitlines()[-1]


def python(*arguments, stdin=b"", **environment):
    """Runs Python in a process of its own, on as many threads as this one."""
    environment = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())} | environment
    words = [sys.executable, *map(str, arguments)]
    return subprocess.run(words, input=stdin, capture_output=True, env=environment, timeout=300)


GPT = "gpt(layers=1, dim=16, heads=2, context=16)"
LANGUAGE_MODELS = [
    *(f"gpt:{spec}" for spec in ("rope", "learned", "sinusoidal", "none")),
    "gpt:rope + sliding-window(4)",
    "gpt:cross-layer + alibi",
    "gpt(norm_kind=rms, norm_eps=1e-6, activation=swiglu, bias=false, tied=false)",
    *("rnn", "gru", "lstm", "conv"),
]
each_language_model = pytest.mark.parametrize("name", LANGUAGE_MODELS)


def language_model(name, context=32, vocabulary=VOCABULARY):
    return randomised(resolve(name, Scale(16, 2, 0.0, context), "language").build(vocabulary))


def train_language(data, out, model=GPT, **settings):
    quick = {"steps": 2, "batch_size": 4, "validations": 2, "precision": "float32"}
    return regard.train("language", model, data=data, out=out, progress=False, **quick | settings)


RECALL_MODELS = [
    "gpt(layers=1, dim=16, heads=2)",
    "gru(dim=16)",
    "gpt(layers=1, dim=16, heads=2):linear",
]
QUICK_RECALL = {"pairs": [2, 4], "keys": 8, "steps": 4, "batch_size": 48, "validations": 2}
FEW_QUERIES = "regard.data.recall.HELD_OUT_QUERIES", {"valid": 16, "test": 64}
