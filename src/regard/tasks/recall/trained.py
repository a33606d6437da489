"""A model trained on recall, with its keys and values: pairs and queries in, values out."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from pathlib import Path

import torch
from torch import Tensor, nn

from regard.data.recall import RecallCorpus
from regard.errors import RegardError
from regard.models.language.model import LanguageModel
from regard.tasks.language.objective import in_use
from regard.tasks.stored import Stored
from regard.training import files, folder


class RecallModel(nn.Module):
    """A loaded model of recall. It offers `recall`, a call, and its `keys` and `values`."""

    def __init__(self, network: LanguageModel, corpus: RecallCorpus) -> None:
        super().__init__()
        self.network, self.corpus = network, corpus
        self.keys, self.values = corpus.keys, corpus.values
        self.eval()

    @torch.no_grad()
    def recall(self, pairs: Mapping[int, int], queries: Sequence[int]) -> list[int]:
        """The token with which the model answers each query, once it has read the pairs."""
        features = in_use(self.network, self._tokens(pairs, queries))[0, 2 * len(pairs) :]
        return self.network.logits(features).argmax(1).tolist()

    def forward(self, pairs: Mapping[int, int], queries: Sequence[int]) -> Tensor:
        """The logits, [query, token], from one pass."""
        return self.network.logits(self.network(self._tokens(pairs, queries))[0, 2 * len(pairs) :])

    def _tokens(self, pairs: object, queries: object) -> Tensor:
        if not isinstance(pairs, Mapping) or not pairs or not isinstance(queries, Sequence):
            key, value = self.keys[0], self.values[0]
            raise RegardError(
                "recall takes a dict of pairs and a list of keys, as in "
                f"recall({{{key}: {value}}}, [{key}])."
            )
        _check_among("key", [*pairs, *queries], self.keys)
        _check_among("value", list(pairs.values()), self.values)
        tokens = [*(token for pair in pairs.items() for token in pair), *queries]
        return torch.tensor([tokens], device=self.network.table.device)


def _check_among(kind: str, tokens: list[object], known: range) -> None:
    for token in tokens:
        if not isinstance(token, Integral) or int(token) not in known:
            raise RegardError(
                f"{token!r} is not a {kind} of this model. Its {kind}s are the whole numbers "
                f"from {known[0]} to {known[-1]}."
            )


def load(stored: Stored) -> RecallModel:
    stored.expect("recall")
    try:
        values = stored.terms["corpus"]
        corpus = RecallCorpus(**values | {"pairs": tuple(values["pairs"])})
    except (KeyError, TypeError, IndexError) as error:
        settings = Path(stored.name, folder.SETTINGS)
        raise files.damaged(settings, "it does not describe its examples") from error
    network = stored.network(corpus.vocabulary)
    assert isinstance(network, LanguageModel)
    return RecallModel(network, corpus)
