"""The kinds of model that can be inspected: what each is fed, and what it makes of that."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor, nn

from regard.data.recall import BLANK
from regard.errors import RegardError
from regard.layers.attention import Attention
from regard.models.cells import BidirectionalEncoder
from regard.models.language.gpt import GPT
from regard.models.language.model import LanguageModel
from regard.models.language.recurrent import RecurrentLanguageModel
from regard.models.stack import Stack
from regard.models.text.bodies import Bare, Latents
from regard.models.text.classifier import Classifier
from regard.models.text.encoder import Encoder
from regard.report.inspect.findings import Reading, Tokens
from regard.studies.inspect.decision import POOLING, READING, decision
from regard.studies.inspect.labels import Names, Numbers, Spelt
from regard.studies.inspect.passes import Pass, Site, watch
from regard.tasks.language.objective import in_use
from regard.tasks.language.trained import TextModel
from regard.tasks.recall.trained import RecallModel
from regard.tasks.sentiment.trained import TextClassifier
from regard.tasks.translation.trained import TranslationModel

_TEXT, _SOURCE, _TARGET, _FED = "text", "source", "target", "decoder input"
_LATENTS, _QUERIES = "latents", "queries"
_LIKELIEST = 5


@dataclass(frozen=True)
class Input:
    text: str
    target: str | None = None
    chat: bool | None = None
    system: str | None = None


class Subject(ABC):
    takes: tuple[str, ...] = ()  # The fields of Input that it reads, besides the text.
    remarks: Sequence[str] = ()  # What a reader of its maps needs to know.
    without_attention = "This model has no attention."
    aligner: str | None = None

    def __init__(self, network: nn.Module, names: Names) -> None:
        self.network, self.names = network, names

    @abstractmethod
    def prepare(self, given: Input) -> Pass: ...

    def read(self, text: str, fed: Pass) -> Reading:
        result, maps, states = watch(self.network, fed)
        tokens = {
            name: self.names.tokens(ids, states.get(name)) for name, ids in fed.tokens.items()
        }
        for name, labels in fed.learned.items():
            tokens[name] = Tokens(
                labels, list(range(len(labels))), labels, [True] * len(labels), None
            )
        return Reading(text, result, tokens, maps)

    def _batch(self, tokens: Sequence[int]) -> Tensor:
        return torch.tensor([tokens], device=self.network.get_parameter("table").device)

    def _loses(self, tokens: int) -> bool:
        """Whether a cache drops or rounds any of so many tokens, which one pass would not show."""
        layers = (layer for layer in self.network.modules() if isinstance(layer, Attention))
        caches = (layer.mechanism.lossy for layer in layers)
        return any(cache and tokens > (cache.exact_for() or 0) for cache in caches)

    def _likeliest(self, logits: Tensor) -> str:
        shares, tokens = logits.float().softmax(0).topk(min(_LIKELIEST, len(logits)))
        labels = (self.names.tokens([token]).labels[0] for token in tokens.tolist())
        return _listed(zip(labels, shares.tolist(), strict=True))


class _Translator(Subject):
    names: Spelt
    takes = ("target",)
    remarks = (
        "A row of cross-attention is named for the token that its step writes. The decoder's own "
        "attention and vectors are named for the token that the step is fed: the one before.",
    )
    without_attention = (
        "This model has no attention: its decoder reads the whole source as one context vector."
    )

    def __init__(self, model: TranslationModel) -> None:
        super().__init__(model.network, Spelt(model.vocabulary))
        self.model, self.aligner = model, model.searcher.aligner

    def prepare(self, given: Input) -> Pass:
        model, searcher, read = self.model, self.model.searcher, self.model.tokenize(given.text)
        source, end, warnings = read.tokens, [model.vocabulary.end], self.names.losses(read)
        _check_length("source", source, searcher.longest)
        if given.target is None:
            best = searcher.whole(given.text)
            written = best.tokens + end * best.ended
            result = model.vocabulary.decode(best.tokens).strip()
            if not best.ended:
                warnings.append("The model did not end its translation, which stops at the cap.")
        else:
            target = model.tokenize(given.target, target=True)
            written, warnings = target.tokens[1:] + end, self.names.losses(read, target)
            result = f"{given.target} (given)"
            _check_length("target", written, model.network.longest or 2 * searcher.longest)
        fed = [model.vocabulary.start, *written[:-1]]
        stacks = {_SOURCE: "encoder", _FED: "decoder"}
        return Pass(
            {_SOURCE: source, _TARGET: written, _FED: fed},
            {name: model.network.get_submodule(stack) for name, stack in stacks.items()},
            self._site_of,
            partial(self._run, source, fed, result),
            warnings,
        )

    def _run(self, source: list[int], fed: list[int], result: str) -> str:
        network, x, y = self.model.network, self._batch(source), self._batch(fed)
        mask = torch.ones_like(x, dtype=torch.bool)
        if self._loses(max(len(source), len(fed))):
            state = network.encode(x, mask)
            for token in y.split(1, dim=1):
                network.decode(token, state)
        else:
            network(x, mask, y)
        return result

    @staticmethod
    def _site_of(layer: str) -> Site:
        if layer.startswith("encoder."):
            return Site("encoder", _SOURCE, _SOURCE)
        if layer.startswith("decoder.") and layer.endswith(".attention"):
            return Site("decoder", _FED, _FED)
        return Site("cross", _TARGET, _SOURCE)


class _Causal(Subject, ABC):
    network: LanguageModel
    without_attention = "This model has no attention: it mixes tokens by recurrence or convolution."

    def _pass(self, tokens: list[int], losses: Sequence[str] = ()) -> Pass:
        network, warnings = self.network, list(losses)
        _check_length("input", tokens, network.limit)
        if network.bounded and len(tokens) > network.context:
            warnings.append(
                f"The model was trained on {network.context:,} tokens at a time, and here it reads "
                f"{len(tokens):,} at once. Past those it may do badly."
            )
        stack: nn.Module = network
        if isinstance(network, GPT | RecurrentLanguageModel):
            stack = network.decoder if isinstance(network, GPT) else network.cells
        return Pass({_TEXT: tokens}, {_TEXT: stack}, _own, partial(self._run, tokens), warnings)

    def _run(self, tokens: list[int]) -> str:
        x = self._batch(tokens)
        features = in_use(self.network, x) if self._loses(len(tokens)) else self.network(x)
        return self._result(tokens, features[0])

    @abstractmethod
    def _result(self, tokens: list[int], features: Tensor) -> str: ...


class _Writer(_Causal):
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


class _Recaller(_Causal):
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


class _Classifier(Subject):
    names: Spelt
    network: Classifier

    def __init__(self, model: TextClassifier) -> None:
        super().__init__(model.network, Spelt(model.vocabulary))
        self.model = model

    def prepare(self, given: Input) -> Pass:
        fed, network = self.model.tokenize(given.text), self.network
        _check_length("input", fed.tokens, self.model.longest)
        run, losses = partial(self._run, fed.tokens), self.names.losses(fed)
        body, learned = getattr(network, "encoder", None), {}
        if isinstance(body, Latents):
            learned[_LATENTS] = _numbered("latent", len(body.perceiver.latents))
        if isinstance(network, Encoder) and network.queries:
            learned[_QUERIES] = _numbered("query", network.queries)
        has_stages = isinstance(body, Stack | BidirectionalEncoder) or (
            isinstance(body, Bare) and body.layers
        )
        stacks = {_TEXT: body} if body and has_stages else {}
        site_of = partial(self._site_of, _LATENTS if _LATENTS in learned else _TEXT)
        return Pass({_TEXT: fed.tokens}, stacks, site_of, run, losses, learned)

    def read(self, text: str, fed: Pass) -> Reading:
        reading, labels = super().read(text, fed), self.model.labels
        if not labels:
            return reading
        ids, tokens = self._batch(fed.tokens[_TEXT])[0], reading.tokens[_TEXT]
        return replace(reading, decision=decision(self.network, labels, ids, tokens, reading.maps))

    def _run(self, tokens: list[int]) -> str:
        model, network = self.model, self.network
        if model.labels:
            p = network(self._batch(tokens))[0].float().softmax(0).tolist()
            shares = sorted(zip(model.labels, p, strict=True), key=lambda pair: -pair[1])
            return _listed(shares[:_LIKELIEST])
        assert isinstance(network, Encoder)
        features = network.features(self._batch(tokens))
        hidden = [n for n, token in enumerate(tokens) if token == model.mask]
        if network.head == "none" or not hidden:
            return ""
        return "; ".join(map(self._likeliest, network.logits(features[0, hidden])))

    @staticmethod
    def _site_of(units: str, layer: str) -> Site:
        """`units` are what the blocks run on."""
        if layer.startswith("pool."):
            return Site(POOLING, _QUERIES, units)
        return Site(READING, _LATENTS, _TEXT) if ".read." in layer else Site("self", units, units)


def subject_of(model: object) -> Subject:
    match model:
        case TranslationModel():
            return _Translator(model)
        case TextModel():
            return _Writer(model)
        case RecallModel():
            return _Recaller(model)
        case TextClassifier():
            return _Classifier(model)
    raise RegardError(
        f"inspect takes a model's name or what regard.load gives, not a {type(model).__name__}. "
        "For a module of your own, regard.record gives the weights."
    )


def _own(layer: str) -> Site:
    return Site("self", _TEXT, _TEXT)


def _numbered(noun: str, count: int) -> list[str]:
    return [f"{noun} {n + 1}" for n in range(count)] if count > 1 else [noun]


def _listed(shares: Iterable[tuple[str, float]]) -> str:
    """A label that is a number gets a colon, or it would run into its share."""
    return ", ".join(f"{label}{':' * label.isdecimal()} {share:.1%}" for label, share in shares)


def _check_length(what: str, tokens: Sequence[int], limit: int | None) -> None:
    if limit is not None and len(tokens) > limit:
        raise RegardError(
            f"The {what} has {len(tokens):,} tokens, and this model reads at most {limit:,}. "
            "Shorten it."
        )
