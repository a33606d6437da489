"""A language model, on a text or on the numbers of the recall task."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial

from torch import Tensor, nn

from regard.data.recall import BLANK
from regard.errors import RegardError
from regard.models.language.gpt import GPT
from regard.models.language.model import LanguageModel
from regard.models.language.recurrent import RecurrentLanguageModel
from regard.studies.inspect.labels import Numbers, Spelt
from regard.studies.inspect.passes import Pass, Site
from regard.studies.inspect.subjects.subject import (
    TEXT,
    Input,
    Subject,
    check_length,
)
from regard.tasks.language.objective import in_use
from regard.tasks.language.trained import TextModel
from regard.tasks.recall.trained import RecallModel


class _Causal(Subject, ABC):
    network: LanguageModel
    without_attention = "This model has no attention: it mixes tokens by recurrence or convolution."

    def _pass(self, tokens: list[int], losses: Sequence[str] = ()) -> Pass:
        network, warnings = self.network, list(losses)
        check_length("input", tokens, network.limit)
        if network.bounded and len(tokens) > network.context:
            warnings.append(
                f"The model was trained on {network.context:,} tokens at a time, and here it reads "
                f"{len(tokens):,} at once. Past those it may do badly."
            )
        stack: nn.Module = network
        if isinstance(network, GPT | RecurrentLanguageModel):
            stack = network.decoder if isinstance(network, GPT) else network.cells
        return Pass({TEXT: tokens}, {TEXT: stack}, _own, partial(self._run, tokens), warnings)

    def _run(self, tokens: list[int]) -> str:
        x = self._batch(tokens)
        features = in_use(self.network, x) if self._loses(len(tokens)) else self.network(x)
        return self._result(tokens, features[0])

    @abstractmethod
    def _result(self, tokens: list[int], features: Tensor) -> str: ...


class Writer(_Causal):
    names: Spelt
    takes = ("chat", "system")

    def __init__(self, model: TextModel) -> None:
        super().__init__(model.network, Spelt(model.vocabulary))
        self.model = model

    def prepare(self, given: Input) -> Pass:
        fed = self.model.tokenize(given.text, chat=given.chat, system=given.system)
        return self._pass(fed.tokens, self.names.losses(fed))

    def _result(self, tokens: list[int], features: Tensor) -> str:
        return f"Next: {self._likeliest(self.network.logits(features[-1]))}"


class Recaller(_Causal):
    """Its input is written as numbers: the pairs, and then the queries among any blanks."""

    def __init__(self, model: RecallModel) -> None:
        super().__init__(model.network, Numbers(BLANK))
        self.keys, self.values = model.keys, model.values

    def prepare(self, given: Input) -> Pass:
        known = {str(n): n for n in (*self.keys, *self.values)} | {".": BLANK}
        words = given.text.split()
        if strange := [word for word in words if word not in known]:
            keys, values = self.keys, self.values
            raise RegardError(
                f"This model reads keys from {keys[0]} to {keys[-1]}, values from {values[0]} to "
                f"{values[-1]} and '.' for a blank, and not {strange[0]!r:.40}. Give pairs and "
                f"then queries, as in '{keys[0]} {values[0]} {keys[-1]} {values[-1]} {keys[0]}'."
            )
        return self._pass([known[word] for word in words])

    def _result(self, tokens: list[int], features: Tensor) -> str:
        answers = self.network.logits(features).argmax(1).tolist()
        steps = zip(tokens, [*tokens[1:], BLANK], answers, strict=True)
        asked = [
            (key, a) for key, after, a in steps if key in self.keys and after not in self.values
        ]
        return ", ".join(f"{key} gives {answer}" for key, answer in asked)


def _own(layer: str) -> Site:
    return Site("self", TEXT, TEXT)
