"""The catalogue: each name that a spec may use."""

from dataclasses import dataclass

from regard import parts
from regard.catalog import rules
from regard.core.arrangement import Arrangement
from regard.core.parts import Part

AXES = ("scoring", "connectivity", "heads", "subquadratic", "position", "implementation", "domain")


@dataclass(frozen=True)
class Entry:
    """A name, its source, and whether it serves causal, cross and cached attention."""

    part: type[Part]

    @property
    def name(self) -> str:
        return self.part.name

    @property
    def axis(self) -> str:
        return self.part.axis

    @property
    def paper(self) -> str:
        return self.part.paper

    @property
    def causal(self) -> bool:
        return "causal" in rules.roles(self.part())

    @property
    def cross(self) -> bool:
        return "cross" in rules.roles(self.part())

    @property
    def cached(self) -> bool:
        return (self.causal or self.cross) and not issubclass(self.part, Arrangement)


CATALOGUE = {part.name: Entry(part) for part in (getattr(parts, twin) for twin in parts.__all__)}


def mechanisms() -> list[Entry]:
    """Every entry of the catalogue, axis by axis, with any that `regard.register` has added.

    Each has a `name`, an `axis`, a `paper` and its class as `part`. `causal`, `cross` and `cached`
    say whether it serves attention of that kind.
    """
    return sorted(CATALOGUE.values(), key=lambda entry: (AXES.index(entry.axis), entry.name))
