"""The kind of part that no single layer can be."""

from typing import ClassVar

from regard.core.parts import Part, Uses


class Arrangement(Part):
    """What a model builds around its layers: how its units are cut, gated or pooled."""

    axis = "domain"
    uses: ClassVar[Uses] = "encoder"
    does: ClassVar[str]  # What it does, to follow its name in a sentence.
    model: ClassVar[str]  # An architecture that has a place for it.
    module: ClassVar[str]  # Its class in `regard.nn`.

    @property
    def example(self) -> str:
        """The name of a model that has it."""
        return self.name if self.model == self.name else f"{self.model}:{self.name}"
