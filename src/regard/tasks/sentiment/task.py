"""The sentiment task: a label for each text."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import final

from torch import nn

from regard.data.corpus import Pair
from regard.data.labelled import label_key
from regard.data.vocabulary import Vocabulary
from regard.errors import counted, warn
from regard.models.architecture import Scale
from regard.models.text.classifier import Classifier, ClassifierSettings
from regard.models.text.encoder import EncoderSettings
from regard.tasks.options import FILE_SETTINGS, Options
from regard.tasks.origins import Origins
from regard.tasks.sentiment import trained
from regard.tasks.sentiment.labels import distinct_labels, match_labels, outputs_for
from regard.tasks.sentiment.objective import Adversarial
from regard.tasks.sentiment.parts import labels_of, read_source
from regard.tasks.sentiment.readout import readout
from regard.tasks.sentiment.texts import Texts
from regard.tasks.sentiment.trained import TextClassifier
from regard.tasks.stored import Stored, StoredPublished
from regard.tasks.supervised.examples import Dataset, digest
from regard.tasks.supervised.objective import Objective
from regard.tasks.supervised.task import Readout, Supervised

_VOCABULARY = 16_000
# A model that starts from nothing knows its texts by heart after a few passes.
_PASSES, _FEWEST_STEPS, _MOST_STEPS = 3.5, 200, 10_000
_BATCH, _ADVERSARIAL = 32, 0.1


@final
class Sentiment(Supervised):
    name = "sentiment"
    default_model = "encoder"
    baselines = ("bag-of-words", "conv", "gru")
    adversarial = 0.0
    varies = ("adversarial",)
    own_settings = (*FILE_SETTINGS, *varies, "columns", "sheet", "max_length", "label_smoothing")

    @staticmethod
    def default_models() -> list[str]:
        return [
            *("bag-of-words", "bag-of-words(bigrams=true)", "encoder(layers=0)"),
            *("encoder:parameter-free", "conv", "gru", "encoder"),
        ]

    @staticmethod
    def read(options: Options) -> Readout:
        return readout(read_source(options))

    def prepare(self, options: Options, origins: Origins | None) -> Dataset:
        source = read_source(options)
        # The generated reviews have no rare words to be known by.
        usual = 0 if origins or source.generated else _ADVERSARIAL
        self.adversarial = usual if options.adversarial is None else options.adversarial
        parts = source.split(options.split)
        labels, longest = labels_of(parts), options.max_length
        if origins:
            first = origins.models[0]
            network = first.network()
            assert isinstance(network, Classifier)
            vocabulary, longest = origins.vocabulary, min(longest, network.limit or longest)
            labels = _in_order_of(first, labels)
        else:
            size = options.vocabulary or _VOCABULARY
            vocabulary = Vocabulary.learn((row.source for row in parts.train), size, lower=True)
        train, valid, test = (
            _texts(rows, labels, range(len(labels)), vocabulary, longest)
            for rows in (parts.train, parts.valid, parts.test)
        )
        notes = source.notes()
        if cut := len(train.cut) + len(valid.cut) + len(test.cut):
            notes.append(f"The limit of {longest:,} tokens cuts {counted(cut, 'text')} short.")
            warn(notes[-1] + " --max-length reads more." * (longest == options.max_length))
        columns = source.tables["train"].columns
        steps = math.ceil(_PASSES * len(train) / (options.batch_size or _BATCH))
        contents = [(part.rows, part.targets.tolist()) for part in (train, valid, test)]
        return Dataset(
            name=source.name,
            generated=source.generated,
            train=train,
            valid=valid,
            test=test,
            fingerprint=digest(vocabulary.serialised, labels, contents),
            facts={"labels": labels, "longest": longest, "column": columns and columns[0]},
            scale=Scale(dim=64, layers=2, dropout=0.1, outputs=len(labels)),
            steps=min(max(steps, _FEWEST_STEPS), _MOST_STEPS),
            batch_size=_BATCH,
            dropped=source.dropped,
            notes=notes,
            vocabulary=vocabulary,
        )

    def objective(self, network: nn.Module) -> Objective:
        if not self.adversarial:
            return super().objective(network)
        return Adversarial(self.dataset, self.terms, self.adversarial)

    def adapt(self, origin: Stored) -> Stored:
        labels, settings = self.dataset.facts["labels"], origin.architecture
        if _outputs(origin, labels) == list(range(len(labels))):
            return origin
        assert isinstance(settings, ClassifierSettings)
        settings = replace(settings, labels=len(labels))
        if isinstance(settings, EncoderSettings):
            settings = replace(settings, head="labels")
        return origin.rebuilt(settings, fresh=settings.head_weights)

    @staticmethod
    def load(stored: Stored) -> TextClassifier:
        return TextClassifier(stored)

    @staticmethod
    def examples(model: TextClassifier, options: Options) -> Texts:
        tables = read_source(options).tables
        if len(tables) > 1:
            part = tables.get("test") or tables["valid"]
            warn(f"Of the files in that folder, {part.name} is scored.")
        else:
            part = tables["train"]
        if part.dropped:
            reasons = ", ".join(f"{reason}: {n:,}" for reason, n in part.dropped.items())
            warn(f"Some rows of {part.name} are left out ({reasons}).")
        labels = distinct_labels(row.target for row in part.rows)
        outputs = outputs_for(labels, model.labels, model.numbered, model.name)
        texts = _texts(part.rows, labels, outputs, model.vocabulary, model.longest)
        if texts.cut:
            cut = counted(len(texts.cut), "text")
            warn(f"The limit of {model.longest:,} tokens cuts {cut} short.")
        return texts


def _texts(
    rows: Sequence[Pair],
    labels: Sequence[str],
    outputs: Sequence[int],
    vocabulary: Vocabulary,
    longest: int | None,
) -> Texts:
    output_of = dict(zip(map(label_key, labels), outputs, strict=True))
    targets = [output_of[label_key(row.target)] for row in rows]
    return Texts([row.source for row in rows], targets, vocabulary, longest)


def _outputs(origin: Stored, labels: Sequence[str]) -> list[int] | None:
    """Each label's place in a model's head, if that has these labels and no other."""
    own = trained.labels_of(origin)
    numbered = isinstance(origin, StoredPublished)
    return match_labels(labels, own, numbered) if len(own) == len(labels) else None


def _in_order_of(origin: Stored, labels: list[str]) -> list[str]:
    """So that a model which knows these labels keeps its head."""
    outputs = _outputs(origin, labels)
    return [label for _, label in sorted(zip(outputs, labels, strict=True))] if outputs else labels
