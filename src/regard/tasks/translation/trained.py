"""A trained model with its vocabulary: text in, text out."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from regard.data.vocabulary import Vocabulary
from regard.models.translation.translator import Translator
from regard.tasks.fed import Fed, check_text
from regard.tasks.stored import Stored
from regard.tasks.translation.cuts import Cuts
from regard.tasks.translation.prefixes import choose_prefix
from regard.tasks.translation.search import Searcher

_PUBLISHED_LENGTH = 512  # The longest source that T5 was trained on.


class TranslationModel(nn.Module):
    """A loaded translator. It offers `translate`, `tokenize` and a call."""

    def __init__(self, network: Translator, vocabulary: Vocabulary, max_length: int) -> None:
        super().__init__()
        self.network, self.vocabulary = network, vocabulary
        self.searcher = Searcher(network, vocabulary, max_length)
        self.eval()

    def translate(
        self,
        lines: Sequence[str],
        beam: int = 5,
        batch_size: int = 64,
        *,
        length_penalty: float = 1.0,
    ) -> list[str]:
        """One line of text for each line, in order. `batch_size` counts sentences."""
        found = self.searcher.run(lines, beam, batch_size, length_penalty)
        Cuts(found).warn(self.searcher.longest)
        return [translation.text for translation in found]

    def tokenize(self, text: str, target: bool = False) -> Fed:
        """A source with its prefix and end token; or a `target`, after the start token."""
        check_text(text, "the text")
        return self.searcher.target(text) if target else self.searcher.source(text)

    def forward(self, source: str, target: str) -> Tensor:
        """The logits, [time, token], for each subword of `target` and for its end."""
        sides = self.tokenize(source), self.tokenize(target, target=True)
        x, y = (torch.tensor([fed.tokens], device=self.network.table.device) for fed in sides)
        state = self.network.read(x, torch.ones_like(x, dtype=torch.bool))
        return self.network.predict(y, state)[0]


def load(stored: Stored, to: str | None = None, prefix: str | None = None) -> TranslationModel:
    stored.expect("translation")
    prefix, network = choose_prefix(stored, to, prefix), stored.network()
    assert isinstance(network, Translator)
    longest = stored.terms.get("max_length", _PUBLISHED_LENGTH)
    model = TranslationModel(network, stored.vocabulary, longest)
    model.searcher.prefix = prefix
    model.searcher.single_sentences = bool(stored.facts.get("single_sentences"))
    model.searcher.mends = prefix.startswith("translate ")  # A summary is meant to be shorter.
    return model
