"""Each arrangement's module, at a small size or at a textbook's."""

from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor, nn

import regard.nn
from regard import parts
from regard.core.arrangement import Arrangement
from regard.core.parts import Spec
from regard.core.positions import Embedded
from regard.domain.grid import has_grid, on_grid
from regard.errors import RegardError
from regard.nn.series import Patched

Kind = Literal["patches", "gates", "block", "set", "series"]


@dataclass(frozen=True)
class Sizes:
    grid: tuple[int, int, int]  # Frames, rows and columns: of patches, or of a net's positions.
    tokens: int
    steps: int


SMALL = Sizes((3, 5, 4), 70, 45)  # No two axes are alike, so that swapped ones show.
TEXTBOOK = Sizes((8, 14, 14), 1024, 336)
_PATCH, _COLOURS, _CHANNELS = 16, 3, 7


@dataclass(frozen=True)
class Specimen:
    """An arrangement's module, and the shape of one example for it."""

    module: nn.Module
    shape: tuple[int, ...]
    axes: str  # Those of an example.
    kind: Kind


def specimen(part: Arrangement, layers: Spec, dim: int, heads: int, sizes: Sizes) -> Specimen:
    """`layers` goes to the module's self-attention, if it has any."""
    given = {name: value for name, value in vars(part).items() if value is not None}
    layers = Spec(tuple(each for each in layers.parts if not isinstance(each, Embedded)))
    frames, rows, columns = sizes.grid
    features = (dim, rows, columns), "channel, row, column"
    members = (sizes.tokens, dim), "token, dim"
    match part:
        case parts.ViT():
            patch = part.patch or _PATCH
            size = rows * patch, columns * patch
            module = regard.nn.PatchEmbedding(_COLOURS, dim, size, patch)
            return Specimen(module, (_COLOURS, *size), "channel, row, column", "patches")
        case parts.SqueezeExcite():
            return Specimen(regard.nn.SqueezeExcite(dim, **given), *features, "gates")
        case parts.CBAM():
            return Specimen(regard.nn.CBAM(dim, **given), *features, "gates")
        case parts.NonLocal():
            spec = on_grid(layers, (rows, columns))
            return Specimen(regard.nn.NonLocal(dim, heads, spec=spec), *features, "block")
        case parts.DividedSpaceTime():
            token = not has_grid(layers)
            block = regard.nn.DividedSpaceTime(
                dim, heads, sizes.grid, spec=layers, class_token=token
            )
            return Specimen(block, (token + frames * rows * columns, dim), "token, dim", "block")
        case parts.Perceiver():
            return Specimen(regard.nn.Perceiver(dim, heads, **given, spec=layers), *members, "set")
        case parts.SetPooling():
            return Specimen(regard.nn.SetPooling(dim, heads, **given), *members, "set")
        case parts.PatchTST():
            patches = regard.nn.SeriesPatches(**given)
            steps = max(sizes.steps, patches.patch + patches.stride)
            return Specimen(patches, (steps, _CHANNELS), "step, channel", "series")
    raise RegardError(f"{part.name} has no module of regard's. Try it in a model that takes it.")


def output(module: nn.Module, x: Tensor, **options: Any) -> Tensor:
    out = module(x, **options)
    return out.patches if isinstance(out, Patched) else out


def divided(spec: Spec) -> tuple[list[Arrangement], Spec]:
    """The arrangements, and the parts of a layer."""
    arranged = [part for part in spec.parts if isinstance(part, Arrangement)]
    return arranged, Spec(tuple(part for part in spec.parts if part not in arranged))
