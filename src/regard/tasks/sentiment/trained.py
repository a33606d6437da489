"""A model of texts with its vocabulary: texts in, labels or hidden words out."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor

from regard.core.arguments import check_count
from regard.data.batches import padded
from regard.data.labelled import read_texts
from regard.data.pipes import grouped
from regard.data.published import PublishedVocabulary
from regard.errors import RegardError, warn
from regard.models.text.classifier import Classifier, ClassifierSettings
from regard.models.text.encoder import Encoder
from regard.tasks.fed import Fed, are_texts, check_text, is_blank
from regard.tasks.notices import Numbers
from regard.tasks.sentiment.texts import tokens_of
from regard.tasks.stored import Stored, StoredPublished
from regard.tasks.supervised.predictor import Prediction, Predictor, Request, Table

_WORDS, _BATCH = 5, 32
_BATCHES = 64  # Of a file's texts are read at once, and sorted by length.


class TextClassifier(Predictor):
    """A loaded model of texts' labels. It offers `predict`, `tokenize`, a call and `labels`.

    A published encoder may have no labels, and fill in hidden words instead.
    """

    task = "sentiment"
    takes = ("top_k", "columns", "sheet")
    network: Classifier

    def __init__(self, stored: Stored) -> None:
        super().__init__()
        stored.expect(self.task)
        network, vocabulary = stored.network(), stored.vocabulary
        assert isinstance(network, Classifier)
        self.network, self.vocabulary, self.name = network, vocabulary, stored.name
        self.labels, self.numbered = labels_of(stored), isinstance(stored, StoredPublished)
        self.longest: int | None = stored.facts.get("longest") or network.limit
        self.mask = (
            vocabulary.conventions.mask if isinstance(vocabulary, PublishedVocabulary) else None
        )
        self._column: str | None = stored.facts.get("column")
        # The last rows of a table may be no word.
        self._named = next(n for n in range(len(vocabulary), 0, -1) if vocabulary.name_of(n - 1))
        self.eval()

    def predict(
        self, texts: Sequence[str], batch_size: int = _BATCH, *, top_k: int | None = None
    ) -> list[Prediction]:
        """A classifier gives each text's label, and a model of words its likeliest for each [MASK].

        `top_k` is how many labels or words to keep.
        """
        self._check(texts, batch_size, top_k)
        return [prediction for _, prediction in self._each([texts], batch_size, top_k)]

    def _each(
        self, groups: Iterable[Sequence[str]], batch_size: int, top_k: int | None
    ) -> Iterator[tuple[str, Prediction]]:
        """The notices come at the end."""
        long, bare, seen, filled = Numbers(), Numbers(), 0, 0
        name = "[MASK]" if self.mask is None else self.vocabulary.name_of(self.mask)
        for texts in groups:
            rows, cut = self._rows(texts)
            wanted = {n: row for n, row in rows.items() if self.labels or self.mask in row}
            long.extend(seen + n for n in cut)
            bare.extend(seen + n for n in rows if n not in wanted)
            seen, filled = seen + len(texts), filled + len(wanted)
            if bare.count and not filled:
                raise RegardError(
                    f"This model fills in hidden words, and it read no {name}. Write one, as in "
                    f"'The cat sat on the {name}.', or choose a model that was trained to classify."
                )
            found = self._predict(wanted, batch_size, top_k)
            yield from ((text, found.get(n) or Prediction()) for n, text in enumerate(texts))
        if long.count:
            warn(f"The model reads up to {self.longest} tokens, so it cut {long.of('text')} short.")
        if bare.count:
            warn(f"The model read no {name} in {bare.of('text')}, and so filled in nothing.")

    @torch.no_grad()
    def _predict(
        self, rows: dict[int, list[int]], batch_size: int, top_k: int | None
    ) -> dict[int, Prediction]:
        found: dict[int, Prediction] = {}
        order = sorted(rows, key=lambda index: len(rows[index]))
        for first in range(0, len(order), batch_size):
            batch = order[first : first + batch_size]
            tokens, mask = padded([rows[index] for index in batch], self.vocabulary.pad)
            tokens, mask = (x.to(self.network.table.device) for x in (tokens, mask))
            if self.labels:
                own = [Prediction.of(row, self.labels, top_k) for row in self.network(tokens, mask)]
            else:
                own = self._fill(tokens, mask, top_k or _WORDS)
            found.update(zip(batch, own, strict=True))
        return found

    def table(self, source: str, request: Request) -> Table:
        options, size = request.options, request.options.batch_size or _BATCH
        self._check([], size, request.top_k)  # A mistake is found before any line is typed.
        texts = read_texts(source, options.columns, options.sheet, self._column)
        found = self._each(grouped(texts, _BATCHES * size), size, request.top_k)
        if self.labels:
            return Table.of_labels("text", found, self.labels, request.top_k)
        rows = ([text, *_cells(prediction.words)] for text, prediction in found)
        records = ({"text": text, "words": prediction.words} for text, prediction in found)
        return Table(["text", "words", "likeliest"], rows, records)

    def tokenize(self, text: str) -> Fed:
        """The whole text, however long; for a published model, between [CLS] and [SEP]."""
        check_text(text, "the text")
        if isinstance(self.vocabulary, PublishedVocabulary):
            return Fed.of(text, self.vocabulary.framed(text))
        return Fed.of(text, self.vocabulary.located(text))

    def forward(self, text: str) -> Tensor:
        """The logits of the label, or [time, word]; with no head, the features, [time, dim]."""
        network = self.network
        tokens = torch.tensor([self.tokenize(text).tokens], device=network.table.device)
        if isinstance(network, Encoder) and network.head == "none":
            return network.features(tokens)[0]
        return network(tokens)[0]

    def _fill(self, tokens: Tensor, mask: Tensor, top_k: int) -> list[Prediction]:
        assert isinstance(self.network, Encoder) and self.mask is not None
        hidden = tokens == self.mask
        p = self.network.logits(self.network.features(tokens, mask)[hidden]).softmax(1)
        shares, words = (x.tolist() for x in p[:, : self._named].topk(min(top_k, self._named)))
        names = [map(self.vocabulary.name_of, row) for row in words]
        each = (dict(zip(*pair, strict=True)) for pair in zip(names, shares, strict=True))
        return [Prediction(words=list(islice(each, count))) for count in hidden.sum(1).tolist()]

    def _rows(self, texts: Sequence[str]) -> tuple[dict[int, list[int]], list[int]]:
        """The tokens of each text that is not blank, by its index; and which were cut to fit."""
        for text in texts:
            check_text(text, "the text")
        tokens, long = tokens_of(texts, self.vocabulary, self.longest)
        rows = {n: row for n, row in enumerate(tokens) if not is_blank(texts[n])}
        return rows, [n for n in long if n in rows]

    def _check(self, texts: object, batch_size: int, top_k: int | None) -> None:
        if not are_texts(texts):
            raise RegardError("predict takes a list of texts, as in predict(['Not too terrible']).")
        check_count("predict", batch_size=batch_size, top_k=top_k)
        if isinstance(self.network, Encoder) and self.network.head == "none":
            self.network.logits(torch.empty(0))  # Which says why it has none.


def labels_of(stored: Stored) -> list[str]:
    settings = stored.architecture
    assert isinstance(settings, ClassifierSettings)
    return list(stored.facts["labels"]) if settings.labels else []


def _cells(masks: list[dict[str, float]]) -> list[str]:
    listed = (", ".join(f"{w} {p:.3f}" for w, p in words.items()) for words in masks)
    return [" ".join(next(iter(words)) for words in masks), " | ".join(listed)]
