"""The cases of each suite."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from regard.studies.bench.cases.attention import Case, DecodeStep, GridCase
from regard.studies.bench.cases.generate import Generating
from regard.studies.bench.cases.graphs import GraphCase
from regard.studies.bench.cases.growth import Growing, GrowingScan, Stepping
from regard.studies.bench.cases.scans import KINDS, ScanCase
from regard.studies.bench.cases.training.step import Pairs, TrainingStep
from regard.studies.bench.cases.translate import BATCH_SIZE, LINES, Sentences, Translating
from regard.studies.bench.race import Entry

DENSE = "Dense attention"
_SHORT, _LONG = (128, 4, 32, 32), (1, 8, 4096, 64)
_TENFOLD = (13107, 131072)


@dataclass(frozen=True)
class Given:
    """What the user may change."""

    data: Sequence[str] = ()
    lines: int | None = None
    batch_size: int | None = None


def _attention(given: Given) -> Sequence[Entry]:
    # Few heads keep the long shapes cheap, but SDPA's backward needs one for each thread.
    few = max(2, torch.get_num_threads())
    shapes = (
        *((256, 8, 16, 64), _SHORT, (64, 8, 64, 64)),
        *((8, 8, 256, 64), (2, 8, 1024, 32), (1, 8, 1024, 128)),
        *(_LONG, (1, few, 4096, 128), (1, few, 16384, 32)),
    )
    return [
        Case(DENSE, shape, causal, backward=backward)
        for backward in (True, False)
        for shape in shapes
        for causal in (False, True)
    ]


def _dropout(given: Given) -> Sequence[Entry]:
    return [Case("Dropout", shape, dropout=0.1) for shape in (_SHORT, _LONG)]


def _patterns(given: Given) -> Sequence[Entry]:
    return [
        Case("Patterns", _LONG, causal=True, window=256, backward=False),
        *(
            Case("Patterns", _LONG, causal, window=256, globals=globals)
            for globals in (0, 1)
            for causal in (False, True)
        ),
    ]


def _biases(given: Given) -> Sequence[Entry]:
    return [
        Case("Biases", _LONG, bias="alibi"),
        Case("Biases", _LONG, causal=True, bias="alibi"),
        Case("Biases", _LONG, bias="t5-bias"),
    ]


def _decode(given: Given) -> Sequence[Entry]:
    return [
        DecodeStep((1, 8, 8192, 64), kv_heads=2),
        DecodeStep((1, 8, 8192, 128), kv_heads=2),
        DecodeStep((1, 8, 2048, 64), kv_heads=8),
        DecodeStep((64, 8, 32, 64), kv_heads=8),
    ]


def _scan(given: Given) -> Sequence[Entry]:
    return [ScanCase(kind, _LONG) for kind in KINDS]


def _domains(given: Given) -> Sequence[Entry]:
    return [
        *(GridCase(side=64, kernel=7, heads=8, dim=dim) for dim in (32, 64)),
        GraphCase("gat", dim=64, heads=8),
        GraphCase("gat", dim=64, heads=8, prepared=True),
        GraphCase("gat", dim=128, heads=4),
        GraphCase("gatv2", dim=64, heads=8),
        GraphCase("graph-transformer", dim=64, heads=8),
    ]


def _training(given: Given) -> Sequence[Entry]:
    pairs = Pairs(given.data)
    return [
        TrainingStep("transformer, default size", "transformer(dropout=0.1)", pairs),
        TrainingStep("transformer, 256 wide", "transformer(dim=256, dropout=0.1)", pairs),
        TrainingStep("gru:bahdanau, default size", "gru(dropout=0.1):bahdanau", pairs),
    ]


def _translate(given: Given) -> Sequence[Entry]:
    sentences = Sentences.read(given.data, given.lines or LINES, given.batch_size or BATCH_SIZE)
    return [Translating(sentences, beam, int8) for int8 in (False, True) for beam in (1, 4)]


def _generate(given: Given) -> Sequence[Entry]:
    return [Generating(), Generating(int8=True)]


def _growth(given: Given) -> Sequence[Entry]:
    return [
        Growing("causal + sliding-window(256)", dim=512, heads=8, tokens=(6554, 65536)),
        *(Growing(spec, dim=256, heads=4, tokens=_TENFOLD) for spec in KINDS[:2]),
        *(GrowingScan(kind, dim=512, heads=8, tokens=_TENFOLD) for kind in KINDS),
    ]


def _steps(given: Given) -> Sequence[Entry]:
    return [Stepping(spec, dim=512, heads=8, tokens=(100, 100_000)) for spec in KINDS]


CASES: dict[str, Callable[[Given], Sequence[Entry]]] = {
    "attention": _attention,
    "dropout": _dropout,
    "patterns": _patterns,
    "biases": _biases,
    "decode": _decode,
    "scan": _scan,
    "domains": _domains,
    "training": _training,
    "translate": _translate,
    "generate": _generate,
    "growth": _growth,
    "steps": _steps,
}
# What each name runs. The kernels need no download and no compiler.
SUITES = {
    "kernels": ("attention", "decode", "scan"),
    "all": tuple(CASES),
    **{name: (name,) for name in CASES},
}
