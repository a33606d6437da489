"""All that the image and video tasks share."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

from regard.data.pictures.album import Collection
from regard.data.pictures.canvas import Canvas, Wish, parse_size
from regard.data.pictures.split import split
from regard.errors import RegardError
from regard.tasks.image.augmentation import Augmentation
from regard.tasks.image.encoding import Encoding
from regard.tasks.image.examples import Pictures
from regard.tasks.image.plan import Plan
from regard.tasks.image.sources import known_to, left_out, one_part, read_parts, readout
from regard.tasks.image.trained import PictureModel
from regard.tasks.options import Options
from regard.tasks.origins import Origins
from regard.tasks.stored import Stored
from regard.tasks.supervised.examples import Dataset, digest
from regard.tasks.supervised.task import Readout, Supervised

SETTINGS = ("data", "valid", "test", "split", "size", "shift", "flip", "label_smoothing")
_HEAD = "head."


class Labelling(Supervised, ABC):
    default_model = "vit"
    baselines = ("linear", "cnn")
    varies = ("shift", "flip")
    clips: ClassVar[bool]
    lesson: ClassVar[str]  # What the generated set is, and what it tests.
    brief: ClassVar[Plan]  # For the generated set, on which a comparison is to be quick.

    @staticmethod
    @abstractmethod
    def generate() -> Collection: ...

    @classmethod
    def read(cls, options: Options) -> Readout:
        return readout(cls._collect(options, None))

    @staticmethod
    def load(stored: Stored) -> PictureModel:
        return PictureModel(stored.network(), Encoding.of(stored.facts))

    @classmethod
    def examples(cls, model: PictureModel, options: Options) -> Pictures:
        found = cls._collect(options, model.encoding.canvas)
        return Pictures(
            known_to(model.encoding, one_part(found, "test"), found.name), model.encoding
        )

    def prepare(self, options: Options, origins: Origins | None) -> Dataset:
        inherited = _shared_encoding(origins) if origins else None
        found = self._collect(options, inherited.canvas if inherited else None)
        canvas = Canvas.of(found.shape)
        parts = split(found.parts, options.split, found.ordered, canvas.noun)
        albums = [parts.train, parts.valid, parts.test]
        encoding = Encoding.learn(parts.train, {label for a in albums for label in a.labels})
        if inherited:
            keeps_head = set(encoding.labels) <= set(inherited.labels)
            encoding = inherited if keeps_head else replace(inherited, labels=encoding.labels)

        plan = self.brief if found.generated else Plan.suited_to(len(parts.train), canvas)
        augment = Augmentation(plan.shift if options.shift is None else options.shift, options.flip)
        train, valid, test = (Pictures(album, encoding, augment) for album in albums)
        contents = (
            tensor for part in (train, valid, test) for tensor in (part.pixels, part.targets)
        )
        return Dataset(
            name=found.name,
            generated=found.generated,
            train=train,
            valid=valid,
            test=test,
            fingerprint=digest(encoding.facts, *contents),
            facts=encoding.facts,
            scale=plan.scale(canvas, len(encoding.labels)),
            steps=plan.steps,
            batch_size=plan.batch_size,
            dropped=left_out(found),
            notes=[
                self.lesson if found.generated else parts.how,
                f"Each {canvas.noun} is {canvas}, and of one of {len(encoding.labels):,} classes.",
                f"In training, {canvas.noun}s are {augment}.",
            ],
        )

    def adapt(self, origin: Stored) -> Stored:
        labels = self.dataset.facts["labels"]
        if labels == Encoding.of(origin.facts).labels:
            return origin
        settings: Any = origin.architecture
        adapted = origin.rebuilt(replace(settings, outputs=len(labels)), (_HEAD,))
        # As in the ViT paper: at a gentle rate, a random head would take many steps to undo.
        for name, weight in adapted.weights.items():
            if name.startswith(_HEAD):
                weight.zero_()
        return adapted

    @classmethod
    def _collect(cls, options: Options, canvas: Canvas | None) -> Collection:
        """`canvas` is that of a trained model."""
        size = None if options.size is None else parse_size(options.size)
        if canvas and (
            size not in (None, (canvas.rows, canvas.columns))
            or options.frames not in (None, canvas.frames)
        ):
            raise RegardError(f"The model takes {canvas}. Leave out --size and --frames.")
        if options.data is not None:
            return read_parts(options, Wish(cls.clips, size, options.frames, canvas))
        for name in ("valid", "test", "split", "size", "frames"):
            if getattr(options, name) is not None:
                raise RegardError(
                    f"--{name} is for your own {cls.name}s. Give --data, or leave it out."
                )
        found = cls.generate()
        if canvas and canvas.shape != found.shape:
            raise RegardError(
                f"The model takes {canvas}, and the generated set is {Canvas.of(found.shape)}. "
                "Give --data."
            )
        return found


def _shared_encoding(origins: Origins) -> Encoding:
    first, *others = origins.models
    encoding = Encoding.of(first.facts)
    for other in others:
        if Encoding.of(other.facts) != encoding:
            raise RegardError(
                f"{first.name} and {other.name} differ in their classes or in how they read "
                "pixels, so they cannot share one set of examples. Use each by itself."
            )
    return encoding
