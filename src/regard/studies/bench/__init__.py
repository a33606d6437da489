"""The suites of `regard bench` whose cases are fixed."""

from regard.backends.native import library
from regard.errors import unknown
from regard.machine import describe_machine
from regard.measurements import Benchmark
from regard.studies.bench.cases import Case, DecodeStep, GridCase
from regard.studies.bench.graphs import GraphCase
from regard.studies.bench.growth import Growing, GrowingScan, Stepping, measure_growth
from regard.studies.bench.scans import KINDS, Scans
from regard.studies.bench.timing import measure

_SHORT, _LONG = (128, 4, 32, 32), (1, 8, 4096, 64)
_TENFOLD = (13107, 131072)

_Contested = Case | DecodeStep | GridCase

SUITES: dict[str, tuple[_Contested | GraphCase | Scans | Growing | GrowingScan | Stepping, ...]] = {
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
    "domains": (
        GridCase(side=64, kernel=7, heads=8, dim=32),
        GridCase(side=64, kernel=7, heads=8, dim=64),
        GraphCase("gat", dim=64, heads=8),
        GraphCase("gat", dim=128, heads=4),
        GraphCase("gatv2", dim=64, heads=8),
        GraphCase("graph-transformer", dim=64, heads=8),
    ),
    "scan": (Scans(_LONG),),
    "growth": (
        Growing("causal + sliding-window(256)", dim=512, heads=8, tokens=(6554, 65536)),
        *(GrowingScan(kind, heads=8, dim=64, tokens=_TENFOLD) for kind in KINDS),
        *(Growing(spec, dim=256, heads=4, tokens=_TENFOLD) for spec in KINDS[:2]),
    ),
    "steps": tuple(Stepping(spec, dim=512, heads=8, tokens=(100, 100_000)) for spec in KINDS),
}


def bench(suite: str = "attention", seconds: float = 3.0) -> Benchmark:
    """Times each case for about `seconds`, and for a few rounds at least."""
    if suite not in SUITES:
        raise unknown("suite", suite, [*SUITES, "scaling", "translate", "gpu"])
    cases = SUITES[suite]
    return Benchmark(
        suite=suite,
        machine=describe_machine(),
        instruction_set=library.instruction_set,
        cases=[measure(c.contest(), seconds) for c in cases if isinstance(c, _Contested)],
        graphs=[c.measure(seconds) for c in cases if isinstance(c, GraphCase)],
        scans=[timed for c in cases if isinstance(c, Scans) for timed in c.measure(seconds)],
        growth=[measure_growth(c, seconds) for c in cases if isinstance(c, Growing | GrowingScan)],
        steps=[c.measure(seconds) for c in cases if isinstance(c, Stepping)],
    )
