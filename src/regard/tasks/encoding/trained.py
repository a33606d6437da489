"""An encoder with its vocabulary: texts in, labels or hidden words out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from regard.core.arguments import check_count
from regard.data.batches import padded
from regard.data.published import PublishedVocabulary
from regard.errors import RegardError, warn
from regard.models.encoder import Encoder
from regard.tasks.fed import Fed, are_texts, check_text, is_blank
from regard.tasks.notices import numbers
from regard.tasks.stored import Stored

_WORDS = 5


@dataclass(frozen=True)
class Prediction:
    """For one text. It is empty if the text is blank, or has nothing to fill in."""

    label: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)  # Of every label.
    # For each mask, the likeliest words with their probabilities, from the likeliest down.
    words: list[dict[str, float]] = field(default_factory=list)


class EncoderModel(nn.Module):
    def __init__(
        self, network: Encoder, vocabulary: PublishedVocabulary, labels: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self.network, self.vocabulary, self.labels = network, vocabulary, list(labels)
        # The last rows of a table may be no word.
        self._named = next(n for n in range(len(vocabulary), 0, -1) if vocabulary.name_of(n - 1))
        self.eval()

    @torch.no_grad()
    def predict(
        self, texts: Sequence[str], batch_size: int = 32, *, top_k: int | None = None
    ) -> list[Prediction]:
        """A classifier gives each text's label. A model of words gives `top_k` for each [MASK]."""
        self._check(texts, batch_size, top_k)
        rows, found = self._rows(texts), [Prediction() for _ in texts]
        order = sorted(rows, key=lambda index: len(rows[index]))
        for first in range(0, len(order), batch_size):
            batch = order[first : first + batch_size]
            tokens, mask = padded([rows[index] for index in batch], self.vocabulary.pad)
            device = self.network.table.device
            features = self.network(tokens.to(device), mask.to(device))
            for index, row, own in zip(batch, tokens, features, strict=True):
                found[index] = self._label(own) if self.labels else self._fill(row, own, top_k)
        return found

    def tokenize(self, text: str) -> Fed:
        """The text between [CLS] and [SEP], however long it is."""
        check_text(text, "the text")
        return Fed.of(text, self.vocabulary.framed(text))

    def forward(self, text: str) -> Tensor:
        """The logits of the label, or [time, word]; with no head, the features, [time, dim]."""
        tokens = torch.tensor([self.tokenize(text).tokens], device=self.network.table.device)
        features = self.network(tokens)
        return (features if self.network.head == "none" else self.network.logits(features))[0]

    def _label(self, features: Tensor) -> Prediction:
        p = self.network.logits(features[None])[0].softmax(0)
        by_label = dict(zip(self.labels, p.tolist(), strict=True))
        return Prediction(self.labels[int(p.argmax())], by_label)

    def _fill(self, tokens: Tensor, features: Tensor, top_k: int | None) -> Prediction:
        p = self.network.logits(features[tokens == self.vocabulary.conventions.mask]).softmax(1)
        p = p[:, : self._named]
        shares, words = (x.tolist() for x in p.topk(min(top_k or _WORDS, p.shape[1])))
        names = [map(self.vocabulary.name_of, row) for row in words]
        pairs = zip(names, shares, strict=True)
        return Prediction(words=[dict(zip(*pair, strict=True)) for pair in pairs])

    def _rows(self, texts: Sequence[str]) -> dict[int, list[int]]:
        """The tokens of each text that has something to predict, cut to fit, by its index."""
        rows = {n: self.tokenize(text).tokens for n, text in enumerate(texts) if not is_blank(text)}
        limit = self.network.limit
        if limit and (long := [n for n, row in rows.items() if len(row) > limit]):
            warn(f"The model reads up to {limit} tokens, so it cut {numbers('text', long)} short.")
            rows |= {n: rows[n][: limit - 1] + rows[n][-1:] for n in long}
        if self.labels:
            return rows
        mask = self.vocabulary.conventions.mask
        name = "[MASK]" if mask is None else self.vocabulary.name_of(mask)
        if bare := [n for n, row in rows.items() if mask not in row]:
            if len(bare) == len(rows):
                raise RegardError(
                    f"This model fills in hidden words, and it read no {name}. Write one, as in "
                    f"'The cat sat on the {name}.', or choose a model that was trained to classify."
                )
            warn(f"The model read no {name} in {numbers('text', bare)}, and so filled in nothing.")
        return {n: row for n, row in rows.items() if mask in row}

    def _check(self, texts: object, batch_size: int, top_k: int | None) -> None:
        if not are_texts(texts):
            raise RegardError("predict takes a list of texts, as in predict(['Not too terrible']).")
        check_count("predict", batch_size=batch_size, top_k=top_k)
        if self.network.head == "none":
            self.network.logits(torch.empty(0))  # Which says why it has none.
        if self.labels and top_k is not None:
            raise RegardError(
                "top_k counts the words for a mask, and this model gives labels. Leave it out."
            )


def load(stored: Stored) -> EncoderModel:
    stored.expect("encoding")
    vocabulary, network = stored.vocabulary, stored.network()
    assert isinstance(network, Encoder)
    assert isinstance(vocabulary, PublishedVocabulary)
    labels = stored.facts["labels"] if network.head == "labels" else ()
    return EncoderModel(network, vocabulary, labels)
