"""Changes to training examples that leave their class as it was."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Augmentation:
    """All frames of a clip change alike and keep their order. It draws from PyTorch's generator."""

    shift: float = 0.0  # The farthest move, as a share of the side.
    flip: bool = False  # Left for right, which changes the class of a letter or of a motion.

    def __call__(self, pixels: Tensor) -> Tensor:
        """`pixels` is [example, ..., row, column]. The edge is repeated into the gap."""
        if not (self.shift or self.flip):
            return pixels
        count, device = len(pixels), pixels.device
        rows, columns = (self._moved(count, side).to(device) for side in pixels.shape[-2:])
        if self.flip:
            columns = columns.where(torch.rand(count, 1).to(device) < 0.5, columns.flip(1))
        cells = (rows[:, :, None] * pixels.shape[-1] + columns[:, None]).flatten(1)
        planes = pixels.flatten(-2).flatten(1, -2)  # [example, plane, cell]
        return planes.gather(2, cells[:, None].expand_as(planes)).view(pixels.shape)

    def _moved(self, count: int, side: int) -> Tensor:
        """[example, side]: where each row or column comes from."""
        farthest = round(self.shift * side)
        moves = torch.randint(-farthest, farthest + 1, (count, 1))
        return (torch.arange(side) + moves).clamp(0, side - 1)

    def __str__(self) -> str:
        moved = [f"moved by up to {self.shift:.0%} of a side"] * bool(self.shift)
        return " and ".join(moved + ["flipped at random"] * self.flip) or "left as they are"
