"""Which pages of a pool each row of a batch uses."""

import torch
from torch import Tensor

from regard.core.host import sent


class PageTable:
    """Rows of page numbers. Rows may share a page, which is free once none refers to it."""

    def __init__(self, batch: int, device: torch.device) -> None:
        self.rows: list[list[int]] = [[] for _ in range(batch)]
        self.references: list[int] = []  # For each page that the pool must have.
        self._free: list[int] = []
        self._device = device
        self._tensor: Tensor | None = None

    @property
    def tensor(self) -> Tensor:
        """[batch, page], int32. A change to the rows makes a new one."""
        if self._tensor is None:
            numbers = sent(self.rows, torch.int32, self._device)
            self._tensor = numbers.view(len(self.rows), len(self.rows[0]) if self.rows else 0)
        return self._tensor

    @property
    def in_use(self) -> int:
        return len(self.references) - len(self._free)

    def lengthen(self, pages: int) -> list[int]:
        """Gives every row this many pages, and returns those that it took."""
        taken = []
        for row in self.rows:
            while len(row) < pages:
                row.append(self._take())
                taken.append(row[-1])
        return taken

    def unshare_last(self) -> dict[int, int]:
        """Gives every row a last page of its own. Returns {new page: the page to copy to it}."""
        copies = {}
        for row in self.rows:
            if self.references[shared := row[-1]] > 1:
                self.references[shared] -= 1
                row[-1] = self._take()
                copies[row[-1]] = shared
        return copies

    def assign(self, rows: list[list[int]]) -> None:
        """Replaces the rows by others that are made of pages in use."""
        self.rows, self._tensor = [list(row) for row in rows], None
        self.references = [0] * len(self.references)
        for row in rows:
            for page in row:
                self.references[page] += 1
        self._free = [page for page, count in enumerate(self.references) if not count]

    def _take(self) -> int:
        if not self._free:
            self._free.append(len(self.references))
            self.references.append(0)
        page, self._tensor = self._free.pop(), None
        self.references[page] = 1
        return page
