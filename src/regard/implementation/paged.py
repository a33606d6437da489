"""A cache in pages."""

from dataclasses import dataclass
from typing import final

from regard.cache.paged import PagedCache
from regard.core.arguments import MOST_CHANNELS, check_count
from regard.core.heads import Storage
from regard.core.memory import SelfCache
from regard.core.packed import PAGE


@final
@dataclass(frozen=True)
class PagedKV(Storage):
    """Token t of a row is cached at pool[table[row, t // page], t mod page].

    Reordered rows share their pages, and a row copies a shared page before it writes there. Kwon
    et al. (2023), "Efficient Memory Management for Large Language Model Serving with
    PagedAttention", section 4, arXiv:2309.06180.
    """

    name = "paged"
    axis = "implementation"
    paper = "Kwon et al. 2023"
    page: int = PAGE

    def __post_init__(self) -> None:
        check_count(self.name, page=self.page, most=MOST_CHANNELS)

    def new_cache(self, horizon: int | None, pinned: int) -> SelfCache:
        return PagedCache(self.page, horizon, pinned)
