"""The notices of what was not translated whole."""

from collections.abc import Sequence

from regard.errors import warn
from regard.tasks.notices import Numbers
from regard.tasks.translation.search import Translation


class Cuts:
    def __init__(self, found: Sequence[Translation] = ()) -> None:
        self._lines = 0
        self._lacking, self._broken, self._capped = Numbers(), Numbers(), Numbers()
        self.add(found)

    def add(self, found: Sequence[Translation]) -> None:
        """The translations of the next lines."""
        numbered = list(enumerate(found, self._lines))
        self._lacking.extend(n for n, translation in numbered if translation.lacking)
        self._broken.extend(n for n, translation in numbered if translation.broken)
        self._capped.extend(n for n, translation in numbered if translation.capped)
        self._lines += len(found)

    def warn(self, longest: int, unit: str = "line", model: str = "The model") -> None:
        if self._lacking.count:
            warn(
                f"{model} has no subword for some characters of {self._lacking.of(unit)}, in the "
                "source or the translation, and so loses them."
            )
        if self._broken.count:
            warn(
                f"{model} reads up to {longest} tokens, so it translated a longer sentence of "
                f"{self._broken.of(unit)} in pieces."
            )
        if self._capped.count:
            which = self._capped.of(unit)
            warn(f"{model} did not end its translation of {which}, which stops at the length cap.")
