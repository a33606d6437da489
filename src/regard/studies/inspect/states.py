"""Each token's vector as it enters a stack of layers, and after each of them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from regard.models.cells import BidirectionalEncoder, Cells
from regard.models.language.convolutional import Convolutional
from regard.models.stack import Stack
from regard.models.text.bodies import Bare


@contextmanager
def following(stack: nn.Module, dim: int) -> Iterator[Callable[[], Tensor]]:
    """Yields a function that gives [stage, token, dim], for all the tokens fed in the meantime."""
    entered, left = _stages(stack)
    seen: list[list[Tensor]] = [[] for _ in (*entered, *left)]

    def keep(pieces: list[Tensor], _: nn.Module, *passed: Any) -> None:
        """A hook's last argument is what its module takes, or gives."""
        x = passed[-1][0] if isinstance(passed[-1], tuple) else passed[-1]
        pieces.append(x[0, :, :dim].float().cpu())  # A decoder's cells read a context beside it.

    with ExitStack() as hooks:
        registers = [m.register_forward_pre_hook for m in entered]
        registers += [m.register_forward_hook for m in left]  # type: ignore[misc]
        for register, pieces in zip(registers, seen, strict=True):
            hooks.enter_context(register(partial(keep, pieces)))
        yield lambda: torch.stack([torch.cat(pieces) for pieces in seen])


def _stages(stack: nn.Module) -> tuple[list[nn.Module], list[nn.Module]]:
    """The modules whose inputs are the first stages, and those whose outputs are the rest."""
    if isinstance(stack, Stack):
        return [stack.blocks[0]], list(stack.blocks)
    if isinstance(stack, Bare):
        return [stack.layers[0]], list(stack.layers)
    if isinstance(stack, Cells):
        return [stack], list(stack.layers)
    if isinstance(stack, BidirectionalEncoder):
        return list(stack.rightwards), [stack]
    assert isinstance(stack, Convolutional)
    return [*stack.norms, stack.output], []
