"""Timing regard's attention beside PyTorch's, in one process on the same tensors."""

from regard.backends.native import library
from regard.errors import unknown
from regard.machine import describe_machine
from regard.results import Benchmark
from regard.studies.bench.cases import Case, DecodeStep
from regard.studies.bench.growth import Growing, measure_growth
from regard.studies.bench.timing import measure

_SHORT, _LONG = (128, 4, 32, 32), (1, 8, 4096, 64)

SUITES: dict[str, tuple[Case | DecodeStep | Growing, ...]] = {
    "attention": (
        Case(_SHORT),
        Case(_SHORT, causal=True),
        Case(_SHORT, dropout=0.1),
        Case(_LONG),
        Case(_LONG, causal=True),
        Case(_LONG, causal=True, window=256),
        Case(_LONG, dropout=0.1),
    ),
    "patterns": (
        Case(_LONG, window=256),
        Case(_LONG, window=256, globals=1),
        Case(_LONG, causal=True, window=256, globals=1),
    ),
    "biases": (
        Case(_LONG, bias="alibi"),
        Case(_LONG, causal=True, bias="alibi"),
        Case(_LONG, bias="t5-bias"),
    ),
    "decode": (DecodeStep((1, 8, 8192, 64), kv_heads=2), DecodeStep((1, 8, 8192, 128), kv_heads=2)),
    "growth": (Growing("causal + sliding-window(256)", dim=512, heads=8, tokens=(6554, 65536)),),
}


def bench(suite: str = "attention", seconds: float = 3.0) -> Benchmark:
    """Times each case for about `seconds`, and for five rounds at least."""
    if suite not in SUITES:
        raise unknown("suite", suite, SUITES)
    cases = SUITES[suite]
    return Benchmark(
        suite=suite,
        machine=describe_machine(),
        instruction_set=library.instruction_set,
        cases=[measure(c.contest(), seconds) for c in cases if not isinstance(c, Growing)],
        growth=[measure_growth(c, seconds) for c in cases if isinstance(c, Growing)],
    )
