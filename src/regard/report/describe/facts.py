"""What `list`, `show` and `check` find out, as plain data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class About:
    """A part, in its own words."""

    name: str
    spelled: str  # With its arguments.
    axis: str
    paper: str
    formula: str
    notes: str  # The rest of its description, which ends with the source.
    arguments: dict[str, str | None]  # None leaves the value to the layer's sizes.
    roles: list[str]
    causal: bool
    cross: bool
    cached: bool
    module: str | None  # For an arrangement: what it is in Python, and a model that has it.
    model: str | None
    plugin: str | None  # The file that defines it, if it is a user's own.


@dataclass(frozen=True)
class Picture:
    """One head's weights, [query][key], each divided by the largest of its row."""

    spec: str  # The parts that were drawn, whose arguments may be smaller than the spec's.
    role: str
    weights: list[list[float]]
    tokens_per_cell: int
    cached: bool  # Whether the tokens went one by one through a cache that drops keys.
    edges: int | None = None  # Of the random graph that the layer was given, if any.
    # On a grid, `weights` is [layer][key], and all are those of one query.
    grid: list[int] | None = None
    query: int | None = None


@dataclass(frozen=True)
class Dispatch:
    work: str  # "a pass" or "a cached step".
    chosen: list[str]  # Empty if the parts do all the work in plain PyTorch.
    declined: dict[str, str | None]  # Each backend's reasons, or None if it could serve.


@dataclass(frozen=True)
class Site:
    """Layers that have one mechanism and one role. Costs are sums over them, in float32."""

    name: str
    spec: str
    role: str
    layers: int
    keys_read: float  # By one query of one head, on average over a pass.
    pair_flops: float  # Per token, for scoring those keys and summing their values.
    cache_bytes: int | None  # After the whole length. None if the role has no cache.
    cache_bytes_per_token: float | None  # What one more token adds to that.
    dispatch: list[Dispatch]


@dataclass(frozen=True)
class SpecFacts:
    spec: str  # With the defaults written out.
    named: list[About]
    defaults: list[About]
    roles: list[str]
    dim: int
    heads: int
    length: int
    edges: int | None  # Of the random graph that the costs are for, if any.
    parameters: int
    flops_per_token: float
    site: Site
    picture: Picture


@dataclass(frozen=True)
class TrainingPlan:
    """The flags of `train` on which a rank's memory depends."""

    ranks: int
    shard: bool = False
    recompute: bool = False
    accumulate: int = 1
    batch_size: int | None = None  # Of a whole step. None is one row for each micro-batch.
    precision: str = "float32"
    optimizer: str = "muon"
    device: str = "cpu"


@dataclass(frozen=True)
class RankMemory:
    """An estimate of the bytes of one rank's tensors."""

    plan: TrainingPlan
    tokens: int | None  # In one micro-batch. This and `activations` are None if not estimated.
    weights: int
    gradients: int
    optimizer: int
    copies: int  # The best weights and their average.
    activations: int | None
    peak: int  # With working memory. It is no sum: activations go as gradients come.


@dataclass(frozen=True)
class ModelFacts:
    model: str  # With every setting written out.
    task: str
    settings: dict[str, str]  # All but the sites.
    vocabulary: int
    length: int
    parameters: int
    flops_per_token: float
    cache_bytes: int
    cache_bytes_per_token: float
    sites: list[Site]
    memory: RankMemory | None = None


@dataclass(frozen=True)
class ArrangementFacts:
    named: list[About]  # The arrangement, and then any parts of its layers.
    axes: str
    inputs: list[int]  # The shape of one example.
    outputs: list[int]
    parameters: int
    flops: float
    sites: list[Site]


@dataclass(frozen=True)
class NetworkFacts:
    """A model that reads one example in one pass."""

    model: str  # With every setting written out.
    task: str
    other_tasks: list[str]  # That have an architecture of this name.
    settings: dict[str, str]  # All but the spec.
    arrangements: list[About]
    vocabulary: int | None
    example: str  # What the costs are for.
    parameters: int
    flops: float
    sites: list[Site]
    memory: RankMemory | None = None


Facts = SpecFacts | ArrangementFacts | ModelFacts | NetworkFacts


@dataclass(frozen=True)
class Outcome:
    """What became of one property in the conformance suite.

    `error` is the largest difference between two tensors that should be equal, divided by 1 plus
    the largest number expected. It is None if nothing could be compared, and `passed` is None if
    the property does not apply.
    """

    name: str
    passed: bool | None
    error: float | None
    detail: str  # What was compared, or why the property does not apply.
    where: str = ""  # Of a failure: the first number that differs, or the line that raised.
    cause: str = ""  # Of a failure: the likely one.
