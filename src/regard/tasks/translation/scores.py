"""BLEU and chrF from sacrebleu, by sentence length and with bootstrap intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from regard.data.corpus import Pair
from regard.results import Bucket

RESAMPLES = 1000
_LAST_BUCKET = 6  # Buckets are ten words wide, and this one takes all that are longer.
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """A BLEU score on the test set, and on each resample of it: Koehn (2004).

    Every model is scored on the same resamples, so estimates can be averaged and subtracted.
    """

    value: float
    resampled: Floats

    def __sub__(self, other: Self) -> "Estimate":
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    @staticmethod
    def mean(estimates: Sequence["Estimate"]) -> "Estimate":
        value = float(np.mean([estimate.value for estimate in estimates]))
        return Estimate(value, np.mean([estimate.resampled for estimate in estimates], axis=0))

    @property
    def interval(self) -> tuple[float, float]:
        """The middle 95% of the resamples."""
        low, high = np.percentile(self.resampled, [2.5, 97.5])
        return float(low), float(high)

    @property
    def p(self) -> float:
        """For a difference: twice the share of resamples that do not keep its sign."""
        against = np.count_nonzero(self.resampled * np.sign(self.value) <= 0)
        return min(1.0, 2 * (int(against) + 1) / (len(self.resampled) + 1))


@dataclass(frozen=True)
class Span:
    """The test sentences whose sources have `first` to `last` words."""

    first: int
    last: int
    members: list[int]

    def bucket(self, estimate: Estimate) -> Bucket:
        low, high = estimate.interval
        return {
            "from": self.first,
            "to": self.last,
            "count": len(self.members),
            "bleu": estimate.value,
            "low": low,
            "high": high,
        }


def spans(pairs: Sequence[Pair]) -> list[Span]:
    lengths = [len(pair.source.split()) for pair in pairs]
    members: dict[int, list[int]] = {}
    for index, length in enumerate(lengths):
        members.setdefault(min(max(length - 1, 0) // 10, _LAST_BUCKET), []).append(index)
    return [
        Span(10 * n + 1, max(lengths) if n == _LAST_BUCKET else 10 * n + 10, members[n])
        for n in sorted(members)
    ]


class Scores:
    """Outputs against their references, as plain text, so no vocabulary plays a part."""

    def __init__(self, outputs: Sequence[str], pairs: Sequence[Pair]) -> None:
        references = [pair.target for pair in pairs]
        # `force` only silences the advice to detokenise, which the user's corpus may rule out.
        metrics = {"bleu": BLEU(force=True), "chrf": CHRF()}
        self.metrics = {
            name: metric.corpus_score(outputs, [references]).score
            for name, metric in metrics.items()
        }
        self.signatures = {name: str(metric.get_signature()) for name, metric in metrics.items()}

        counter = BLEU(effective_order=True)
        scored = (counter.sentence_score(o, [r]) for o, r in zip(outputs, references, strict=True))
        counts = np.array([[*s.counts, *s.totals, s.sys_len, s.ref_len] for s in scored])
        self.spans = spans(pairs)
        self.overall = _estimate(counts)
        self.by_span = [_estimate(counts[span.members]) for span in self.spans]

    @property
    def by_length(self) -> list[Bucket]:
        return [span.bucket(e) for span, e in zip(self.spans, self.by_span, strict=True)]


def _estimate(counts: NDArray[np.int64]) -> Estimate:
    random, size = np.random.default_rng(0), len(counts)
    draws = (
        np.bincount(random.integers(size, size=size), minlength=size) for _ in range(RESAMPLES)
    )
    return Estimate(_bleu(counts.sum(0)), np.array([_bleu(times @ counts) for times in draws]))


def _bleu(sums: NDArray[np.int64]) -> float:
    *ngrams, output_length, reference_length = sums.tolist()
    return BLEU.compute_bleu(ngrams[:4], ngrams[4:], output_length, reference_length, "exp").score
