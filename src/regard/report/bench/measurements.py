"""The shape of what `regard bench` prints and stores: plain data, to which keys may be added."""

from typing import Literal, TypedDict, TypeGuard, get_args

from regard.results import Machine


class Reading(TypedDict):
    """A time's median and quartiles. For bytes, all three are equal."""

    value: float
    low: float
    high: float


# A gain is regard's over the fastest peer. An aside is listed too, but is no rival: another of
# regard's ways, or a program that does other work.
Role = Literal["regard", "peer", "aside"]
Bound = Literal["fma", "memory"]


class Entrant(TypedDict):
    """One program's part in a case."""

    name: str
    role: Role
    seconds: Reading
    same_work: bool  # Whether the case's FLOPs and bytes are its own.
    share: float | None  # Of the peak that binds the case.
    memory_bytes: int | None  # The rise in resident size. None where the system does not tell.
    error: float | None  # From regard's result. None if the two compute different things.
    compile_seconds: float | None  # No part of `seconds`.
    facts: dict[str, float]  # Such as tokens_per_second, same_lines, bleu or cache_bytes.


class Timed(TypedDict):
    """A case. regard is its first entrant."""

    suite: str
    group: str
    name: str
    detail: str  # What is known only once the case is built, such as a model's size.
    backend: str
    rounds: int
    flops: float | None  # What the result needs, whatever a program spends.
    bytes: float | None  # What must be read, likewise.
    bound: Bound | None  # Whichever of the two takes longer at its peak.
    entrants: list[Entrant]
    peer: str | None  # The fastest.
    gain: float | None  # Its median over regard's.
    skipped: dict[str, str]  # Peers that could not run, and why.


class Peaks(TypedDict):
    """For each second, on all threads."""

    fma: float  # Operations in float32. A multiply-add counts for two.
    matmul: float  # What PyTorch's product of large matrices reaches.
    bandwidth: float  # Bytes read from memory.
    native: bool  # If not, only PyTorch measured them, and the true peaks are higher.


class Summary(TypedDict):
    """The gains in a group of one computation at several shapes."""

    group: str
    cases: int
    geometric_mean: float
    worst: float
    worst_case: str


class Benchmark(TypedDict):
    """What `regard bench` writes to `bench.json`, for every suite but `scaling`."""

    format: int
    suite: str
    machine: Machine
    instruction_set: str
    versions: dict[str, str]  # Of the peers that are installed.
    peaks: Peaks
    cases: list[Timed]
    summaries: list[Summary]
    skipped: dict[str, str]  # Cases that could not run, and why.


Measure = Literal["train_seconds", "memory_bytes", "step_seconds", "cache_bytes"]
MEASURES: tuple[Measure, ...] = get_args(Measure)
Cause = Literal["memory", "time", "refused", "failed", "skipped"]


class Gap(TypedDict):
    """Why a point has no value. Once memory or time runs out, longer ones are skipped."""

    cause: Cause
    message: str


def is_reading(point: Reading | Gap) -> TypeGuard[Reading]:
    return "value" in point


class Series(TypedDict):
    """One spec or baseline against length. Its readings are for one layer."""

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
