"""The stage of the patterns on a grid."""

import operator
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import lru_cache
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import pad

from regard.backends.native.tensors import is_concrete
from regard.connectivity.choosing import count_keys, in_order, real_keys
from regard.core.call import Call
from regard.core.place import Place
from regard.core.stages import Attend, Mixed, Scene, Stage
from regard.domain.boxes import Boxes, Layout, layout
from regard.errors import RegardError

# These tokens are one tile of the kernels, so no other order of them would save work.
_IN_PLACE = 64

# A tensor that is kept must be a real one, which autograd may save.
_kept_layout = lru_cache(32)(torch.inference_mode(False)(layout))


class Boxed(Stage, ABC):
    """Lets each query see a box of the grid that its sequence fills."""

    tiles: ClassVar[bool] = True  # Whether the boxes cut the grid into pieces.

    @abstractmethod
    def boxes(self, tokens: int) -> Boxes:
        """For a sequence of so many real tokens. Raises if they do not fill the grid."""

    @abstractmethod
    def fillings(self, most: int) -> list[int]:
        """The lengths that fill a grid, up to `most`."""

    def biased(self, call: Call, offsets: Tensor) -> Call:
        """`offsets`, [batch or 1, token, axis], says where in its own box each token lies."""
        return call

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        batch, _, queries, keys = call.shape
        if queries != keys:
            raise RegardError(
                f"On a grid each cell is both a query and a key, but there are {queries} queries "
                f"and {keys} keys. Give as many of each."
            )
        if not batch * keys:
            return attend(call)
        sight, moves = call.sight, self.tiles and keys > _IN_PLACE and _may_move(call)
        if sight.key_mask is None and sight.segments is None:
            order, spans, offsets = (x[None] for x in self._layout(keys, moves, call))
        else:
            order, spans, offsets = self._of_each_sequence(call, moves)
        call = self.biased(call.selecting(spans[:, None]), offsets)
        return in_order(order[:, None], call, attend, _moved) if moves else attend(call)

    def _layout(self, tokens: int, moves: bool, call: Call) -> Layout:
        boxes = self.boxes(operator.index(tokens))  # So that each length is compiled by itself.
        return (_kept_layout if is_concrete(call.q) else layout)(boxes, moves, call.q.device)

    def _of_each_sequence(self, call: Call, moves: bool) -> tuple[Tensor, Tensor, Tensor]:
        """A layout for each row, by index. Padding stays where it is, and sees nothing."""
        sight, counted = call.sight, count_keys(call)
        lengths = Place(counted, sight.key_mask, sight.segments).lengths()
        if sight.key_mask is not None:
            lengths = lengths * sight.key_mask
        index = torch.arange(call.shape[3], device=call.q.device)
        cells, spans = counted, index.new_zeros(*lengths.shape, 0, 2)
        offsets = index.new_zeros(*lengths.shape, 1)
        for length in self._lengths_in(lengths):
            here = lengths == length
            own = Layout(*(x[counted * here] for x in self._layout(length, moves, call)))
            wider = max(spans.shape[2], own.spans.shape[2])
            new, old = (pad(x, (0, 0, 0, wider - x.shape[2])) for x in (own.spans, spans))
            spans = new.where(here[..., None, None], old)
            cells, offsets = (
                own.cells.where(here, cells),
                own.offsets.where(here[..., None], offsets),
            )
        order = real_keys(sight, counted, cells[..., None])[..., 0].where(lengths > 0, index)
        return order, replace(sight, key_positions=counted).find(spans[:, None])[:, 0], offsets

    def _lengths_in(self, lengths: Tensor) -> list[int]:
        """Where they cannot be read, all that a sequence could have."""
        if not (torch.compiler.is_compiling() or lengths.is_meta):
            return list(filter(None, lengths.unique().tolist()))
        possible = self.fillings(operator.index(lengths.shape[1]))
        fills = lengths[..., None] == lengths.new_tensor([0, *possible])
        torch._assert_async(fills.any(2).all(), "A sequence's real tokens must fill its grid.")
        return possible


def reads_positions(call: Call) -> bool:
    return bool(call.sight.patterns or call.terms or call.edits)


def _may_move(call: Call) -> bool:
    """Whether nothing in the call but its padding and segments needs the tokens in their places."""
    sight = call.sight
    by_pair = sight.mask is not None or call.bias is not None
    return not (by_pair or sight.selections or reads_positions(call))


def _moved(x: Tensor, order: Tensor) -> Tensor:
    """[batch, head, token, dim] in another order. Whole rows are copied, which gather would not."""
    batch, _, tokens, _ = x.shape
    rows = (order[:, 0] + tokens * torch.arange(batch, device=x.device)[:, None]).flatten()
    by_token = x.transpose(1, 2)
    return by_token.flatten(0, 1).index_select(0, rows).view(by_token.shape).transpose(1, 2)
