"""The softmax family: score every pair in sight, normalise, and sum the values."""

from dataclasses import dataclass

from regard.cache.growing import GrowingCache
from regard.cache.rolling import RollingCache
from regard.core.parts import Pattern, Score


@dataclass(frozen=True)
class Pairwise:
    score: Score
    patterns: tuple[Pattern, ...] = ()

    def new_cache(self) -> GrowingCache:
        """A cache for causal use, as small as the patterns allow."""
        horizons = [h for pattern in self.patterns if (h := pattern.horizon()) is not None]
        return RollingCache(min(horizons)) if horizons else GrowingCache()
