"""A model's accuracy at the queries, for each number of pairs and with bootstrap intervals."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn

from regard.data.recall import BLANK, Examples, RecallCorpus
from regard.models.language.model import LanguageModel
from regard.results import Load
from regard.tasks.estimate import Estimate
from regard.tasks.language.objective import in_use


@torch.no_grad()
def measure(model: LanguageModel, examples: Examples, rows: int) -> Tensor:
    """A row for each example: its right answers, its queries, and their loss in nats."""
    measured = []
    for batch in examples.split(rows):
        asked = batch.targets != BLANK
        logits = model.logits(in_use(model, batch.tokens)[asked])
        wanted = batch.targets[asked].to(logits.device)
        nats = nn.functional.cross_entropy(logits, wanted, reduction="none")
        by_query = torch.stack([logits.argmax(1) == wanted, torch.ones_like(nats), nats], dim=1)
        measured.append(by_query.double().unflatten(0, (-1, batch.pairs)).sum(1))
    return torch.cat(measured).cpu()


class Scores:
    """Every number of pairs weighs the same, and its examples are resampled among themselves."""

    def __init__(self, corpus: RecallCorpus, measured: Sequence[Tensor]) -> None:
        self.corpus, self.measured = corpus, measured
        each = [
            Estimate.of(rows.numpy(), lambda sums: float(sums[0] / sums[1])) for rows in measured
        ]
        self.estimates = [Estimate.mean(each), *each]
        self.metrics = {
            "accuracy": self.estimates[0].value,
            "loss": fmean(float(rows[:, 2].sum() / rows[:, 1].sum()) for rows in measured),
        }

    def slices(self, estimates: Sequence[Estimate]) -> dict[str, Any]:
        loads = [
            Load(
                pairs=pairs,
                length=self.corpus.length_of(pairs),
                queries=pairs * len(rows),
                accuracy=estimate.value,
                low=estimate.interval[0],
                high=estimate.interval[1],
            )
            for pairs, rows, estimate in zip(
                self.corpus.pairs, self.measured, estimates, strict=True
            )
        ]
        return {"by_pairs": loads}
