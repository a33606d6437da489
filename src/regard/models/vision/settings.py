"""What the settings of all the models of pictures and clips share."""

from abc import ABC
from collections.abc import Collection
from typing import Any, ClassVar, TypeVar

from regard.catalog.rules import refusal
from regard.connectivity.roles import Full
from regard.core.arguments import check_count
from regard.core.arrangement import Arrangement
from regard.core.parts import Part, Role, Spec, word
from regard.core.positions import Embedded
from regard.errors import RegardError
from regard.heads.multi_head import MultiHead
from regard.models.architecture import Architecture, Scale, without
from regard.position.none import NoPosition
from regard.scoring.scaled_dot import ScaledDot

P = TypeVar("P", bound=Part)
# For a model that is described without data: ImageNet's shapes, and those of Kinetics.
_TEXTBOOK = {"image": ((3, 224, 224), 1000), "video": ((3, 8, 224, 224), 400)}
_AXES = {"image": "[channels, rows, columns]", "video": "[channels, frames, rows, columns]"}
# The parts that are known to treat all tokens alike, wherever they stand in the sequence.
_BLIND = (ScaledDot, MultiHead, Role, Embedded, NoPosition, Arrangement)


class VisionSettings(Architecture, ABC):
    task: ClassVar[str] = "image"
    inputs: tuple[int, ...] | None  # Of one example.
    outputs: int | None  # Classes.

    @property
    def channels(self) -> int:
        assert self.inputs
        return self.inputs[0]

    @property
    def size(self) -> tuple[int, ...]:
        """(rows, columns) or (frames, rows, columns)"""
        assert self.inputs
        return self.inputs[1:]

    def check_inputs(self) -> None:
        if self.inputs is None:
            return
        if not isinstance(self.inputs, tuple) or len(self.inputs) != len(_TEXTBOOK[self.task][0]):
            raise RegardError(
                f"{self.name}: for the {self.task} task, inputs is {_AXES[self.task]}, not "
                f"{word(self.inputs)}. Leave it out, and it follows the data."
            )
        for side in self.inputs:
            check_count(self.name, 1, **{"each side of inputs": side})

    def shapes(self, scale: Scale) -> dict[str, Any]:
        """`inputs` and `outputs`, resolved."""
        shapes = {}
        for name, usual in zip(("inputs", "outputs"), _TEXTBOOK[self.task], strict=True):
            own, found = getattr(self, name), getattr(scale, name)
            if None not in (own, found) and own != found:
                raise RegardError(
                    f"{self.name} has {name}={word(own)}, and the data have {word(found)}. "
                    f"Leave {name} out."
                )
            shapes[name] = next(x for x in (own, found, usual) if x is not None)
        return shapes

    def divide(self, spec: Spec, taken: Collection[type[Part]]) -> tuple[Spec, Spec]:
        """The spec's arrangements, which must be of the kinds `taken`; and the layers' parts."""
        arranged = tuple(part for part in spec.parts if isinstance(part, Arrangement))
        kinds = [type(part) for part in arranged]
        for kind in kinds:
            if kind not in taken:
                home = "the video task" if kind.model == self.name else f"{kind.model}:{kind.name}"
                raise RegardError(
                    f"{kind.name} {kind.does}, and {self.name} has no place for that in the "
                    f"{self.task} task. Use {home}, or choose from: "
                    f"{', '.join(each.name for each in taken)}."
                )
            if kinds.count(kind) > 1:
                raise RegardError(f"'{spec}' names {kind.name} twice. Keep one.")
        rest = without(spec, Arrangement)
        if reason := refusal(rest, Full()):
            raise RegardError(f"{self.name} is not causal, so it cannot take '{rest}': {reason}")
        return Spec(arranged), rest

    def check_blind(self, spec: Spec) -> None:
        """Raises unless the spec is sure to hide the order of frames."""
        for part in spec.parts:
            if not isinstance(part, _BLIND):
                raise RegardError(
                    f"{self.name}(frame_order=false) is a control, so it takes only attention that "
                    f"is sure to hide the order of frames. Leave out {part.name}, or frame_order."
                )


def find(spec: Spec, kind: type[P]) -> P | None:
    return next((part for part in spec.parts if isinstance(part, kind)), None)
