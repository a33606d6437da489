"""A trained model with its vocabulary: text in, text out."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from regard.data.vocabulary import PAD, Vocabulary
from regard.errors import RegardError, warn
from regard.models.names import resolve
from regard.models.translator import Translator
from regard.tasks.translation.objective import collate
from regard.tasks.translation.search import Searcher
from regard.training import files, folder
from regard.training.checkpoint import read_weights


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


def load(run: str | os.PathLike[str]) -> TranslationModel:
    """The model in a run folder: as finished, or else as of its last checkpoint."""
    path = Path(run)
    settings = run_settings(path)
    serialised = files.read_text(path / folder.TOKENIZER)
    try:
        vocabulary = Vocabulary(serialised)
    except Exception as error:  # The library raises nothing narrower.
        raise files.damaged(path / folder.TOKENIZER, error) from error
    with torch.random.fork_rng(devices=[]):
        network = resolve(settings["resolved"]).build(len(vocabulary))
    saved = read_weights(path)
    if saved.file.name != folder.WEIGHTS:
        warn(f"Training in {path} has not finished, so this is its last checkpoint.")
    try:
        network.load_state_dict(saved.weights)
    except RuntimeError as error:
        raise files.damaged(saved.file, error) from error
    return TranslationModel(network, vocabulary, settings["terms"]["max_length"])


def run_settings(path: Path) -> dict[str, Any]:
    settings = folder.read_settings(path)
    if settings.get("kind") == "comparison":
        runs = sorted(str(file.parent) for file in path.glob(f"*/{folder.SETTINGS}"))
        raise RegardError(f"{path} holds a comparison. Give one of its runs: {', '.join(runs)}")
    if missing := {"model", "resolved", "terms", "recipe"} - settings.keys():
        raise files.damaged(path / folder.SETTINGS, f"it has no {min(missing)}")
    return settings
