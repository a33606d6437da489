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

# The predictions that were made after reading `from` to `to` tokens, and their mean loss.
Stretch = TypedDict("Stretch", {"from": int, "to": int, "count": int, "loss": float})

# The forecasts of `from` to `to` steps ahead. `low` and `high` bound the 95% interval of `mse`.
Ahead = TypedDict("Ahead", {"from": int, "to": int, "mse": float, "low": float, "high": float})


class Class(TypedDict):
    """The test examples that have one label, and the share of them that was given it."""

    label: str
    count: int
    accuracy: float
    low: float
    high: float


class Mistake(TypedDict):
    """How often one label was given for another."""

    label: str
    predicted: str
    count: int


class Load(TypedDict):
    """The test examples of the recall task that have one number of pairs."""

    pairs: int
    length: int
    queries: int
    accuracy: float
    low: float  # With `high`, the 95% bootstrap interval of `accuracy`.
    high: float


class Trial(TypedDict):
    """The beginning of a run at one rate of a sweep."""

    lr: float
    steps: int
    seconds: float
    valid_loss: float | None  # At its end. None if it diverged.


class Point(TypedDict):
    """One point of a learning curve. Losses are nats per target token, without smoothing."""

    step: int
    seconds: float
    train_loss: float
    valid_loss: float | None


class Cost(TypedDict):
    # These two are left out where nothing was trained. The second counts the live tensors in one
    # training step, with weights and optimiser.
    train_tokens_per_second: NotRequired[float]
    peak_memory_bytes: NotRequired[int]
    # After 50 source and 50 target tokens; for a language model, after a full context; for
    # recall, after the longest example.
    cache_bytes: NotRequired[int]
    translate_sentences_per_second: NotRequired[float]
    generate_tokens_per_second: NotRequired[float]
    answer_queries_per_second: NotRequired[float]
    train_examples_per_second: NotRequired[float]  # In place of tokens, for labels and forecasts.
    predict_examples_per_second: NotRequired[float]


class Evaluation(TypedDict):
    """One trained model, scored on one test set."""

    model: str  # As the user named it.
    resolved: str  # With every setting written out.
    seed: int
    parameters: int
    steps: int
    seconds: float  # Of training.
    backends: list[str]  # Empty for a model without attention.
    # bleu and chrf; loss, perplexity, bits_per_character and bits_per_byte; accuracy and loss; or
    # mse and mae, in standard deviations of the training part.
    metrics: dict[str, float]
    # Test sources, or long test lines, that are also in the training data. Not counted for
    # recall, and not known of a published model.
    overlap: NotRequired[int]
    # For translation:
    by_length: NotRequired[list[Bucket]]
    sentences: NotRequired[int]
    signatures: NotRequired[dict[str, str]]  # sacrebleu's, by metric.
    beam: NotRequired[int]
    # For language:
    tokens: NotRequired[int]  # That were scored.
    lines: NotRequired[int]  # That are long enough to count in `overlap`.
    context: NotRequired[int]
    limit: NotRequired[int | None]  # The rows of a learned table of positions.
    # Only a model that was trained from nothing is probed. Any other has no `influence`, and its
    # `by_position` is that of the scored windows.
    by_position: NotRequired[list[Stretch]]
    influence: NotRequired[list[float]]  # Of the token 1, 2, 3... places back.
    # For recall:
    by_pairs: NotRequired[list[Load]]
    state_bytes: NotRequired[list[int]]  # What the model holds after one example of each load.
    # For labels and forecasts:
    examples: NotRequired[int]  # That were scored.
    by_class: NotRequired[list[Class]]
    mistakes: NotRequired[list[Mistake]]  # The commonest.
    by_horizon: NotRequired[list[Ahead]]


class Run(Evaluation):
    folder: str  # Relative to the folder that holds results.json.
    curve: list[Point]
    cost: Cost
    lr: NotRequired[float]  # The peak learning rate.
    # Empty unless a sweep chose it. `steps`, `seconds` and `curve` include only the chosen trial.
    sweep: NotRequired[list[Trial]]


class Summary(TypedDict):
    """One model, averaged over its seeds. It also has the mean of each metric, under its key."""

    model: str
    seeds: list[int]
    low: float  # With `high`, the 95% interval of the task's metric.
    high: float
    seed_sd: float | None  # That metric's standard deviation across seeds; None with one seed.
    by_length: NotRequired[list[Bucket]]
    by_pairs: NotRequired[list[Load]]
    by_class: NotRequired[list[Class]]
    by_horizon: NotRequired[list[Ahead]]


class Difference(TypedDict):
    """`ahead` minus `behind`, under the key of the task's metric, by paired bootstrap."""

    ahead: str
    behind: str
    low: float
    high: float
    p: float  # Two-sided.
    significant: bool  # p < 0.05
    seed_sd: float | None  # Standard deviation of the difference across seeds.
    seeds_ahead: int  # The number of seeds on which `ahead` is ahead.
    by_length: NotRequired[list[Bucket]]  # Here `bleu`, `low` and `high` are differences.
    by_pairs: NotRequired[list[Load]]  # And here `accuracy`, `low` and `high`.
    by_class: NotRequired[list[Class]]
    by_horizon: NotRequired[list[Ahead]]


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


class Continuation(TypedDict):
    model: str
    text: str


class Prompted(TypedDict):
    """A piece of the test text, as it goes on and as each model's first seed continues it."""

    prompt: str
    reference: str
    outputs: list[Continuation]


class Data(TypedDict):
    name: str
    generated: bool
    # Pairs; for language, tokens; for recall, examples, of which none are stored to train on.
    train: int
    valid: int
    test: int
    dropped: dict[str, int]  # Pairs or files left out, by reason.
    vocabulary: int
    tokens: NotRequired[str]  # characters or subwords
    documents: NotRequired[int]
    credit: NotRequired[str]  # The makers of a public set that was named.
    notes: NotRequired[list[str]]  # What the data are, and how they were split.


class Terms(TypedDict):
    """What every model of a comparison was given."""

    steps: int | None  # One of steps and minutes is set. 0 if the models were only scored.
    minutes: float | None
    batch_size: int  # In tokens; for language, in sequences; else in examples.
    stored: NotRequired[bool]  # Whether they began with the weights of runs or published models.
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
    samples: NotRequired[list[Sample] | list[Prompted]]
    diverged: NotRequired[list[str]]  # The models that are left out for that reason, if any.
