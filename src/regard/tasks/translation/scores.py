"""BLEU and chrF from sacrebleu, by sentence length and with bootstrap intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from regard.data.corpus import Pair
from regard.results import Bucket
from regard.tasks.estimate import Estimate

_LAST_BUCKET = 6  # Buckets are ten words wide, and this one takes all that are longer.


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
        self.overall = Estimate.of(counts, _bleu)
        self.by_span = [Estimate.of(counts[span.members], _bleu) for span in self.spans]
        self.estimates = [self.overall, *self.by_span]

    @property
    def by_length(self) -> list[Bucket]:
        return self._buckets(self.by_span)

    def slices(self, estimates: Sequence[Estimate]) -> dict[str, Any]:
        return {"by_length": self._buckets(estimates)}

    def _buckets(self, estimates: Sequence[Estimate]) -> list[Bucket]:
        return [span.bucket(e) for span, e in zip(self.spans, estimates, strict=True)]


def _bleu(sums: NDArray[np.int64]) -> float:
    *ngrams, output_length, reference_length = sums.tolist()
    return BLEU.compute_bleu(ngrams[:4], ngrams[4:], output_length, reference_length, "exp").score
