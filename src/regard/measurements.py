"""The shape of what `regard bench` prints and stores: plain data, to which keys may be added."""

from typing import Literal, TypedDict, TypeGuard, get_args

from regard.results import Machine


class Timing(TypedDict):
    """Median seconds."""

    regard: float
    sdpa: float
    speedup: float


class Against(TypedDict):
    peer: str  # How SDPA was called.
    forward: Timing
    forward_backward: Timing | None  # None for a step of decoding.


class Timed(Against):
    """A case beside the fastest call of SDPA."""

    name: str
    shape: list[int]  # [batch, head, time, dim]
    backend: str
    rounds: int
    # The largest difference from SDPA without dropout, in the output or a gradient, divided by
    # that tensor's largest number if it is above 1.
    error: float
    others: list[Against]  # The slower calls of SDPA.


class Beside(TypedDict):
    """Median seconds of something that a scan is compared with."""

    peer: str
    forward: float
    forward_backward: float
    speedup: float  # The scan's, in forward and backward together.
    error: float | None  # As in `Timed`. None if the two compute different things.


class ScanTimed(TypedDict):
    name: str  # The layer whose scan this is.
    shape: list[int]
    backend: str
    rounds: int
    forward: float  # Median seconds.
    forward_backward: float
    beside: list[Beside]
    skipped: dict[str, str]  # Peers that could not run, and why.


class GraphCost(TypedDict):
    forward: float  # Median seconds.
    forward_backward: float
    resident_bytes: int | None  # As in `Growth`.


class GraphWay(TypedDict):
    edges: str  # "raw": an unsorted list at each call. "prepared": sorted, with loops, beforehand.
    regard: GraphCost
    peer: GraphCost | None  # torch_geometric, unless it was skipped.


class GraphTimed(TypedDict):
    """A whole layer on a random graph."""

    name: str
    nodes: int
    edges: int
    dim: int
    heads: int
    backend: str
    rounds: int
    error: float | None  # As in `Timed`. None if the peer was skipped.
    ways: list[GraphWay]
    skipped: dict[str, str]  # Peers that could not run, and why.


class Growth(TypedDict):
    """A forward and backward pass at two lengths."""

    name: str
    backend: str
    tokens: list[int]
    seconds: list[float]  # Medians.
    added_bytes: list[int]  # The peak of the tensors that the pass allocates.
    # The rise of a process's resident size, which counts the kernels' own memory too.
    resident_bytes: list[int] | None  # None where the system does not tell.


class Steps(TypedDict):
    """A layer's cached step, early and late in a sequence."""

    name: str
    backend: str
    tokens: list[int]
    seconds: list[float]  # Medians.
    cache_bytes: list[int]


class Benchmark(TypedDict):
    """What `regard bench --json` prints."""

    suite: str
    machine: Machine
    instruction_set: str
    cases: list[Timed]
    graphs: list[GraphTimed]
    scans: list[ScanTimed]
    growth: list[Growth]
    steps: list[Steps]


class Translated(TypedDict):
    """One program's pass over all the lines."""

    program: str
    version: str
    beam: int
    seconds: float
    tokens: int  # Written, without end tokens.
    same_lines: int  # With exactly regard's tokens.


class TranslationBenchmark(TypedDict):
    """What `regard bench translate --json` prints."""

    suite: str
    machine: Machine
    instruction_set: str
    backend: str
    model: str
    data: str | None  # None for generated sentences.
    lines: int
    batch_size: int
    results: list[Translated]
    skipped: dict[str, str]  # Peers that could not run, and why.


Measure = Literal["train_seconds", "memory_bytes", "step_seconds", "cache_bytes"]
MEASURES: tuple[Measure, ...] = get_args(Measure)
Cause = Literal["memory", "time", "refused", "failed", "skipped"]


class Gap(TypedDict):
    """Why a point has no value. Once memory or time runs out, longer ones are skipped."""

    cause: Cause
    message: str


class Reading(TypedDict):
    """For one layer: a time's median and quartiles. For bytes, all three are equal."""

    value: float
    low: float
    high: float


def is_reading(point: Reading | Gap) -> TypeGuard[Reading]:
    return "value" in point


class Series(TypedDict):
    """One spec or baseline against length."""

    name: str
    role: str  # causal, full or cross. Only the first has steps and a cache.
    layers: int  # In its cycle. Every figure is their mean.
    parameters: int
    backends: list[str]
    points: dict[Measure, list[Reading | Gap]]  # One for each length.


class Crossing(TypedDict):
    """`ahead` clearly costs more than `behind` at `between[0]`, and less at `between[1]`."""

    measure: Measure
    ahead: str
    behind: str
    between: list[int]
    length: float  # With `value`, where their lines meet on logarithmic axes.
    value: float


class Scaling(TypedDict):
    """What `regard bench scaling` writes to `scaling.json`."""

    format: int
    suite: str
    machine: Machine
    instruction_set: str
    dim: int
    heads: int
    batch_size: int
    memory: Literal["resident", "tensors"]  # What `memory_bytes` counts.
    margin: float  # The least ratio of two times or memories that counts as a lead.
    lengths: list[int]
    series: list[Series]
    crossings: list[Crossing]


# A gain is regard's over the fastest peer. An aside is listed too, but is no rival: another of
# regard's ways, or a program that does other work.
Role = Literal["regard", "peer", "aside"]
Bound = Literal["fma", "memory"]


class Entrant(TypedDict):
    """One program's part in a case."""

    name: str
    role: Role
    seconds: Reading
    share: float | None  # Of the peak that binds the case.
    memory_bytes: int | None  # The rise in resident size. None where the system does not tell.
    error: float | None  # From regard's result. None if the two compute different things.
    compile_seconds: float | None  # No part of `seconds`.
    facts: dict[str, float]  # Such as tokens_per_second, same_lines, bleu or cache_bytes.


class Timed2(TypedDict):
    """A case. regard is its first entrant."""

    suite: str
    group: str
    name: str
    backend: str
    rounds: int
    flops: float | None  # What the result needs, whatever a program spends.
    bytes: float | None  # What must be read, likewise.
    bound: Bound | None  # Whichever of the two takes longer at its peak.
    entrants: list[Entrant]
    peer: str | None  # The fastest.
    gain: float | None  # Its median over regard's.
    skipped: dict[str, str]  # Peers that could not run, and why.
