"""Ranks that share one sequence: which tokens each holds, and how tensors pass among them.

Of 2N equal pieces, member n holds pieces n and 2N - 1 - n, one after the other. Only neighbours
talk, so a circle needs no process group of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch import distributed as dist

from regard.errors import RegardError

_LETTERS = 512  # Of the text that members compare.


def processes() -> int:
    """How many the default process group has: 1 if there is none."""
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


@dataclass(frozen=True)
class Passing:
    """Tensors on their way from the previous member, while ours go to the next."""

    sent: Sequence[Tensor]  # Held until they have left.
    coming: list[Tensor]
    works: Sequence["dist.Work"]

    def wait(self) -> list[Tensor]:
        for work in self.works:
            work.wait()
        return self.coming


@dataclass(frozen=True)
class Circle:
    size: int
    member: int  # Which of them this process is.
    first: int = 0  # The rank of member 0. The others follow it.

    def pieces(self, member: int) -> tuple[int, int]:
        return member, 2 * self.size - 1 - member

    def share(self, whole: Tensor, dim: int) -> Tensor:
        length, rest = divmod(whole.shape[dim], count := 2 * self.size)
        if rest:
            raise RegardError(
                f"ring cuts a sequence into 2 equal pieces for each of {self.size} ranks, but axis "
                f"{dim} of {list(whole.shape)} is no multiple of {count}. Pad it to "
                f"{(length + 1) * count}, and mask the padding."
            )
        own = [whole.narrow(dim, piece * length, length) for piece in self.pieces(self.member)]
        return torch.cat(own, dim)

    def join(self, share: Tensor, dim: int) -> Tensor:
        """The whole sequence. Only this member's own tokens keep their gradient."""
        self.agree(share.device, f"{share.dtype} {list(share.shape)} to join")
        self.check_share(share.shape[dim])
        shares, held = {self.member: share}, share.detach()
        for hop in range(1, self.size):
            (held,) = self.pass_on([held]).wait()
            shares[(self.member - hop) % self.size] = held
        early, late = zip(*(shares[n].tensor_split(2, dim) for n in range(self.size)), strict=True)
        return torch.cat([*early, *reversed(late)], dim)

    def check_share(self, tokens: int) -> None:
        if tokens % 2:
            raise RegardError(
                f"With ring, each rank holds 2 equal pieces of a sequence, but this one has "
                f"{tokens} tokens. Cut the whole sequence with regard.parts.Ring().share."
            )

    def pass_on(self, tensors: Sequence[Tensor], tag: int = 0) -> Passing:
        """Every member must pass the same shapes. Passings that overlap need different tags."""
        after, before = (self.first + (self.member + step) % self.size for step in (1, -1))
        sent = [x.contiguous() for x in tensors]
        coming = [torch.empty_like(x) for x in sent]
        sends = [dist.P2POp(dist.isend, x, after, tag=tag) for x in sent]
        receipts = [dist.P2POp(dist.irecv, x, before, tag=tag) for x in coming]
        return Passing(sent, coming, dist.batch_isend_irecv(sends + receipts) if sent else [])

    def agree(self, device: torch.device, text: str) -> None:
        """Raises on every member unless all give this text, since unequal messages would hang.

        Only on the CPU, where reading a number makes nothing wait.
        """
        if device.type != "cpu":
            return
        own = torch.tensor([*text.encode()[:_LETTERS].ljust(_LETTERS)], device=device)
        held, other = own, None
        for _ in range(1, self.size):
            (held,) = self.pass_on([held]).wait()
            other = other if torch.equal(held, own) else bytes(held.tolist()).decode().strip()
        if other is not None:
            raise RegardError(
                f"The ranks of a ring must make the same calls on equal shares, but this one has "
                f"{text}, and another has {other}. Cut each tensor with regard.parts.Ring().share."
            )
