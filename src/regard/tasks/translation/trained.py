"""A trained model with its vocabulary: text in, text out."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor, nn

from regard.data.vocabulary import PAD, Vocabulary
from regard.models.translator import Translator
from regard.tasks import saved
from regard.tasks.translation.objective import collate
from regard.tasks.translation.search import Searcher


class TranslationModel(nn.Module):
    def __init__(self, network: Translator, vocabulary: Vocabulary, max_length: int) -> None:
        super().__init__()
        self.network = network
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
        self.searcher.warn_of_cuts(found)
        return [translation.text for translation in found]

    def forward(self, source: str, target: str) -> Tensor:
        """The logits, [time, token], for each subword of `target` and for its end."""
        source_tokens, target_tokens = self.searcher.vocabulary.encode([source, target])
        batch = collate([(source_tokens, target_tokens)])
        x, y = (tokens.to(self.network.table.device) for tokens in (batch.source, batch.target))
        return self.network.predict(y[:, :-1], self.network.read(x, x != PAD))[0]


def load(run: Path) -> TranslationModel:
    settings = saved.run_settings(run, "translation")
    vocabulary = saved.read_vocabulary(run)
    network = saved.read_network(run, len(vocabulary))
    assert isinstance(network, Translator)
    model = TranslationModel(network, vocabulary, settings["terms"]["max_length"])
    model.searcher.single_sentences = bool(saved.corpus_facts(run).get("single_sentences"))
    return model
