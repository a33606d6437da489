"""The shape of `results.json`: plain data, which studies write and reports read.

Stored results must open in every later release, so keys may be added here but not changed.
"""

from typing import NotRequired, TypedDict

FORMAT = 1

# The test sentences whose source has `from` to `to` words, both included. `low` and `high`
# bound the 95% bootstrap interval of `bleu`. Buckets with no sentence are left out.
Bucket = TypedDict(
    "Bucket", {"from": int, "to": int, "count": int, "bleu": float, "low": float, "high": float}
)


class Point(TypedDict):
    """One point of a learning curve. Losses are nats per target token, without smoothing."""

    step: int
    seconds: float
    train_loss: float
    valid_loss: float | None


class Cost(TypedDict):
    train_tokens_per_second: float
    translate_sentences_per_second: float
    peak_memory_bytes: int  # Live tensors in one training step, with weights and optimiser.
    cache_bytes: int  # Decoding state after 50 source and 50 target tokens.


class Evaluation(TypedDict):
    """One trained model, scored on one test set."""

    model: str  # As the user named it.
    resolved: str  # With every setting written out.
    seed: int
    parameters: int
    steps: int
    seconds: float  # Of training.
    backends: list[str]  # Empty for a model without attention.
    metrics: dict[str, float]  # bleu, chrf
    by_length: list[Bucket]
    sentences: int
    overlap: int  # Test sentences whose source is also a training source.
    signatures: dict[str, str]  # sacrebleu's, by metric.
    beam: int


class Run(Evaluation):
    folder: str  # Relative to the folder that holds results.json.
    curve: list[Point]
    cost: Cost


class Summary(TypedDict):
    """One model, averaged over its seeds."""

    model: str
    seeds: list[int]
    bleu: float
    low: float
    high: float
    seed_sd: float | None  # Standard deviation of BLEU across seeds; None with one seed.
    chrf: float
    by_length: list[Bucket]


class Difference(TypedDict):
    """The BLEU of `ahead` minus that of `behind`, by paired bootstrap over test sentences."""

    ahead: str
    behind: str
    bleu: float
    low: float
    high: float
    p: float  # Two-sided.
    significant: bool  # p < 0.05
    seed_sd: float | None  # Standard deviation of the difference across seeds.
    seeds_ahead: int  # The number of seeds on which `ahead` is ahead.
    by_length: list[Bucket]  # Here `bleu`, `low` and `high` are differences.


class Output(TypedDict):
    model: str
    text: str
    # [word of text][word of source], words split at white space. A row sums to at most 1: the
    # rest went to the end-of-sentence token. None for a model without attention.
    alignment: list[list[float]] | None


# One test sentence from the bucket `from` to `to`, as each model's first seed translates it.
# `links` holds the true [source word, reference word] pairs, where the corpus knows them.
Sample = TypedDict(
    "Sample",
    {
        "from": int,
        "to": int,
        "source": str,
        "reference": str,
        "links": list[list[int]] | None,
        "outputs": list[Output],
    },
)


class Data(TypedDict):
    name: str
    generated: bool
    train: int
    valid: int
    test: int
    dropped: dict[str, int]  # Pairs left out, by reason.
    vocabulary: int


class Terms(TypedDict):
    """What every model of a comparison was given."""

    steps: int | None  # One of steps and minutes is set.
    minutes: float | None
    batch_size: int  # In tokens.
    matched_parameters: bool


class Machine(TypedDict):
    processor: str
    threads: int
    device: str
    torch: str
    regard: str


class Results(TypedDict):
    format: int
    task: str
    data: Data
    terms: Terms
    machine: Machine
    notices: list[str]
    runs: list[Run]
    # A comparison has these too; a single training does not.
    models: NotRequired[list[Summary]]
    differences: NotRequired[list[Difference]]  # One for each pair of models.
    samples: NotRequired[list[Sample]]


class Timing(TypedDict):
    """Median seconds."""

    regard: float
    sdpa: float
    speedup: float


class Timed(TypedDict):
    name: str
    shape: list[int]  # [batch, head, time, dim]
    backend: str
    rounds: int
    error: float  # The largest difference from SDPA, in the output or a gradient, without dropout.
    forward: Timing
    forward_backward: Timing


class Benchmark(TypedDict):
    """What `regard bench --json` prints."""

    suite: str
    machine: Machine
    instruction_set: str
    cases: list[Timed]
