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
    cache: str | None  # When the cache is measured, if models of the task have one.
    fed: str = "tokens"  # What the speed of training counts.


def _labelling(items: str) -> Wording:
    return Wording(
        items=f"test {items}",
        metrics=("loss",),
        loss="nats per example, without label smoothing",
        use="Prediction",
        speed="predict_examples_per_second",
        output=items,
        cache=None,
        fed=items,
    )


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
        cache="at the longest length",
    ),
    "sentiment": _labelling("texts"),
    "image": _labelling("pictures"),
    "video": _labelling("clips"),
    "graph": _labelling("nodes"),
    "forecast": Wording(
        items="blocks of test windows",
        metrics=("mae",),
        loss="squared error per value, in standardised units",
        use="Forecasting",
        speed="predict_examples_per_second",
        output="windows",
        cache=None,
        fed="windows",
    ),
}
