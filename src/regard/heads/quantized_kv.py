"""A cache of a few bits for each number."""

from dataclasses import dataclass
from typing import final

from regard.cache.quantized import QuantizedCache
from regard.core.arguments import check_choice, check_count
from regard.core.heads import Storage
from regard.core.memory import SelfCache
from regard.core.packed import GROUP


@final
@dataclass(frozen=True)
class QuantizedKV(Storage):
    """u is cached as round((u - min) / step), with step = (max - min) / (2 ** bits - 1).

    min and max are those of a group: 32 tokens of one channel of the keys, or 32 channels of one
    value. The newest `exact` tokens are not rounded, nor are a call's own. Liu et al. (2024),
    "KIVI", section 3, arXiv:2402.02750.
    """

    name = "quantized-kv"
    paper = "Liu et al. 2024"
    bits: int = 8
    exact: int = 128

    def __post_init__(self) -> None:
        check_count(self.name, least=0, bits=self.bits, exact=self.exact)
        check_choice(self.name, (2, 4, 8), bits=self.bits)

    def new_cache(self, horizon: int | None, pinned: int) -> SelfCache:
        return QuantizedCache(self.bits, self.exact, horizon, pinned)

    def exact_for(self) -> int:
        return self.exact + GROUP - 1

    def tolerance(self) -> float:
        return 2 / (2**self.bits - 1)
