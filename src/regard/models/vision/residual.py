"""A small residual net: He et al. (2015), "Deep Residual Learning", arXiv:1512.03385."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import final

import torch
from torch import Tensor, nn

from regard.core.arrangement import Arrangement
from regard.core.parts import Spec
from regard.domain import cbam, non_local, squeeze_excite
from regard.domain.grid import Grid
from regard.layers.dropout import Dropout
from regard.models.architecture import without
from regard.models.vision.settings import find
from regard.models.vision.views import Recorded, Units, View, VisionNetwork
from regard.nn import CBAM, NonLocal, SqueezeExcite

_BY_AXES: dict[int, tuple[Callable[..., nn.Module], Callable[[int], nn.Module]]] = {
    2: (nn.Conv2d, nn.BatchNorm2d),
    3: (nn.Conv3d, nn.BatchNorm3d),
}


@final
@dataclass(frozen=True)
class Layout:
    """The sizes of a stage."""

    channels: int
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    grid: Grid  # Of its output.


class ResidualNet(VisionNetwork):
    """Stages, the mean over all positions, and a linear map.

    Every stage has the spec's gates, and the one numbered `attended` its non-local block.
    """

    def __init__(
        self,
        channels: int,
        layouts: Sequence[Layout],
        classes: int,
        dropout: float,
        spec: Spec,
        attended: int,
        heads: int,
    ) -> None:
        super().__init__()
        self.stages = nn.Sequential()
        for depth, layout in enumerate(layouts):
            own = spec if depth == attended else without(spec, non_local.NonLocal)
            self.stages.append(_Stage(channels, layout, own, heads))
            channels = layout.channels
        self.dropout = Dropout(dropout)
        self.head = nn.Linear(channels, classes)

    def forward(self, pixels: Tensor) -> Tensor:
        # With the channels last in memory, a training step on a CPU is about a quarter shorter.
        order = torch.channels_last if pixels.ndim == 4 else torch.channels_last_3d
        # In bfloat16, oneDNN's gradient of a padded kernel holds rubbish if the input is narrower.
        with torch.autocast("cpu", enabled=False):
            features = self.stages(pixels.clone(memory_format=order))
        return self.head(self.dropout(features.flatten(2).mean(2)))

    def views(self, recorded: Recorded) -> list[View]:
        found = []
        for number, stage in enumerate(self.stages, start=1):
            assert isinstance(stage, _Stage)
            found += stage.views(f"stage {number}", recorded)
        return found


class _Stage(nn.Module):
    """A strided convolution, and a residual one. Gates act on the branch, as in their papers."""

    def __init__(self, inputs: int, layout: Layout, spec: Spec, heads: int) -> None:
        super().__init__()
        channels, self.cells = layout.channels, Units(grid=layout.grid)
        self.reduce = _convolution(inputs, channels, layout.kernel, layout.stride)
        self.branch = _convolution(channels, channels, layout.kernel, 1)
        self.squeeze_excite = self.cbam = self.non_local = None
        if excite := find(spec, squeeze_excite.SqueezeExcite):
            self.squeeze_excite = SqueezeExcite(channels, excite.reduction)
        if gates := find(spec, cbam.CBAM):
            self.cbam = CBAM(channels, gates.reduction, gates.kernel)
        if find(spec, non_local.NonLocal):
            self.non_local = NonLocal(channels, heads, spec=without(spec, Arrangement))

    def forward(self, x: Tensor) -> Tensor:
        x = self.reduce(x).relu()
        branch = self.branch(x)
        if self.squeeze_excite is not None:
            branch = self.squeeze_excite(branch)
        if self.cbam is not None:
            branch = _on_pictures(self.cbam, branch)
        x = (x + branch).relu()
        return x if self.non_local is None else self.non_local(x)

    def views(self, name: str, recorded: Recorded) -> list[View]:
        found = []
        for module in (self.squeeze_excite, self.cbam):
            if module is not None:
                found.append(_of_channels(f"{name}, channels", recorded[module.channel]))
        if self.cbam is not None:
            gate = recorded[self.cbam.spatial].reshape(1, 1, -1)
            found.append(View(f"{name}, space", gate, Units(("gate",)), self.cells, gate=True))
        if self.non_local is not None:
            (weights,) = recorded[self.non_local.attention]
            found.append(View(f"{name}, non-local", weights, self.cells, self.cells))
        return found


def _convolution(
    inputs: int, outputs: int, kernel: tuple[int, ...], stride: tuple[int, ...] | int
) -> nn.Sequential:
    convolution, norm = _BY_AXES[len(kernel)]
    padding = tuple(side // 2 for side in kernel)
    return nn.Sequential(
        convolution(inputs, outputs, kernel, stride, padding, bias=False), norm(outputs)
    )


def _on_pictures(module: nn.Module, x: Tensor) -> Tensor:
    """Applies a module for pictures to a picture, or to each frame of a clip."""
    if x.ndim == 4:
        return module(x)
    frames = x.transpose(1, 2)
    return module(frames.flatten(0, 1)).unflatten(0, frames.shape[:2]).transpose(1, 2)


def _of_channels(name: str, gate: Tensor) -> View:
    """`gate` is [frame, channel, 1, ...] if each frame has its own, and otherwise has one row."""
    frames, channels = gate.shape[:2]
    queries = Units.numbered("frame", frames) if frames > 1 else Units(("gate",))
    return View(name, gate.flatten(1)[None], queries, Units.numbered("channel", channels), True)
