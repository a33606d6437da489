"""What `inspect` finds out about a model, as plain data. Tensors are float32, on the CPU."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Tokens:
    """One sequence that a model read or wrote."""

    labels: list[str]  # One for each position, readable whatever the token's bytes.
    word_of: list[int]  # Each token's index in `words`. A special token is a word by itself.
    words: list[str]
    special: list[bool]
    states: Tensor | None  # [stage, token, dim]: the embeddings, and then each layer's output.


@dataclass(frozen=True)
class Map:
    """One attention layer's work."""

    name: str  # Of the module.
    site: str  # "encoder", "decoder" or "cross"; "self" in one stack; "pooling"; and so on.
    depth: int
    spec: str
    queries: str  # The names of two sequences in `Reading.tokens`.
    keys: str
    weights: Tensor  # [head, query, key], as applied. They may be negative, and need not sum to 1.
    implied: bool  # They are what a recurrence or a compression amounts to, not a softmax.
    # What was normalised, with any bias, and -inf where masked. None if there are no scores.
    scores: Tensor | None  # [head, query, key]
    # As the score and the sum read them, [head, token, dim]. None where that has no meaning.
    q: Tensor | None
    k: Tensor | None
    v: Tensor | None
    # If a score is scale * q . k, before any cap or bias. An additive score has none.
    scale: float | None = None


@dataclass(frozen=True)
class Neighbour:
    """A token of the vocabulary that lies near one of the inputs'."""

    label: str
    similarity: float  # The cosine.
    at: tuple[float, float]


@dataclass(frozen=True)
class Embedded:
    """A token of the inputs on a plane that they and their neighbours all share."""

    label: str
    at: tuple[float, float]
    neighbours: list[Neighbour]  # The nearest in the whole embedding table, nearest first.


@dataclass(frozen=True)
class Decision:
    """The weight that a classifier gave each word."""

    words: list[str]
    weights: Tensor  # [word]
    meaning: str  # What these weights are, in a sentence or two.
    shares: bool  # Whether they are shares of a whole, rather than terms of either sign.


@dataclass(frozen=True)
class Reading:
    """What a model made of one input."""

    text: str
    result: str  # A translation, a label or the likeliest words, in a line. It may be empty.
    # "text"; or "source", "target" (what each step wrote) and "decoder input" (what it was fed).
    tokens: dict[str, Tokens]
    maps: list[Map]
    decision: Decision | None = None


@dataclass(frozen=True)
class Findings:
    """All that was found of one model."""

    model: str
    readings: list[Reading]  # One, or two to be compared.
    embeddings: list[Embedded]
    notices: list[str]
    aligner: str | None = None  # Names the map in which a translator looks at what it is to write.
