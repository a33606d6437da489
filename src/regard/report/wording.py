"""What each task calls the things that every comparison has."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Wording:
    items: str  # What the bootstrap resamples.
    metrics: tuple[str, ...]  # The keys of the other metrics, the most telling first.
    loss: str  # The unit of the learning curves.
    use: str  # What a trained model does,
    speed: str  # the key of its speed at that,
    output: str  # and what that speed counts.
    cache: str  # When the cache is measured.


WORDINGS = {
    "translation": Wording(
        items="test sentences",
        metrics=("chrf",),
        loss="nats per target token, without label smoothing",
        use="Translation",
        speed="translate_sentences_per_second",
        output="sentences",
        cache="after 50 + 50 tokens",
    ),
    "language": Wording(
        items="test passages",
        metrics=("bits_per_character", "perplexity"),
        loss="nats per token",
        use="Generation",
        speed="generate_tokens_per_second",
        output="tokens",
        cache="after a full context",
    ),
    "recall": Wording(
        items="test examples",
        metrics=("loss",),
        loss="nats per query",
        use="Answering",
        speed="answer_queries_per_second",
        output="queries",
        cache="after the longest example",
    ),
}
