"""What every encoder-decoder offers to training and to search."""

from abc import ABC, abstractmethod

from torch import Tensor

from regard.layers.embedding import Embedding
from regard.models.state import State
from regard.models.tables import Tables
from regard.scoring.location_based import Locations
from regard.subquadratic.linformer import TimeProjections


class Translator(Tables, ABC):
    """One table embeds both languages."""

    @abstractmethod
    def encode(self, source: Tensor, mask: Tensor) -> State:
        """Reads [batch, time] tokens, padded on the right. `mask` is True for the real ones."""

    def read(self, source: Tensor, mask: Tensor) -> State:
        """As `encode`, for a target that is fed whole: the state need serve only one `decode`."""
        return self.encode(source, mask)

    @abstractmethod
    def decode(self, tokens: Tensor, state: State) -> Tensor:
        """Feeds any number of target tokens, and gives the features that predict each next one."""

    @property
    @abstractmethod
    def aligner(self) -> str | None:
        """The name of the cross-attention layer that best shows alignments, if there is one."""

    @property
    def input_aligner(self) -> str | None:
        """A layer that looks at the source of the token just fed, and aligns better, if known."""
        return None

    @property
    def longest(self) -> int | None:
        """The most tokens that a sentence may have, if a table of positions sets a limit."""
        kinds = Embedding | Locations | TimeProjections
        tables = [m for m in self.modules() if isinstance(m, kinds)]
        return min((table.limit for table in tables if table.limit), default=None)

    def predict(self, tokens: Tensor, state: State) -> Tensor:
        """Feeds target tokens, and gives the logits of each next one, copying included."""
        logits = self.logits(self.decode(tokens, state))
        return logits if state.copies is None else state.copies.mixed_with(logits)

    def forward(self, source: Tensor, mask: Tensor, target: Tensor) -> Tensor:
        return self.decode(target, self.read(source, mask))
