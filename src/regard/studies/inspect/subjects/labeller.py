"""A model that labels a text, or fills in its hidden words."""

from dataclasses import replace
from functools import partial

from regard.models.cells import BidirectionalEncoder
from regard.models.stack import Stack
from regard.models.text.bodies import Bare, Latents
from regard.models.text.classifier import Classifier
from regard.models.text.encoder import Encoder
from regard.report.inspect.findings import Reading
from regard.studies.inspect.labels import Spelt
from regard.studies.inspect.passes import Pass, Site
from regard.studies.inspect.subjects.decision import POOLING, READING, decision
from regard.studies.inspect.subjects.subject import (
    LIKELIEST,
    TEXT,
    Input,
    Subject,
    check_length,
    listed,
)
from regard.tasks.sentiment.trained import TextClassifier

_LATENTS, _QUERIES = "latents", "queries"


class Labeller(Subject):
    names: Spelt
    network: Classifier

    def __init__(self, model: TextClassifier) -> None:
        super().__init__(model.network, Spelt(model.vocabulary))
        self.model = model

    def prepare(self, given: Input) -> Pass:
        fed, network = self.model.tokenize(given.text), self.network
        check_length("input", fed.tokens, self.model.longest)
        run, losses = partial(self._run, fed.tokens), self.names.losses(fed)
        body, learned = getattr(network, "encoder", None), {}
        if isinstance(body, Latents):
            learned[_LATENTS] = _numbered("latent", len(body.perceiver.latents))
        if isinstance(network, Encoder) and network.queries:
            learned[_QUERIES] = _numbered("query", network.queries)
        has_stages = isinstance(body, Stack | BidirectionalEncoder) or (
            isinstance(body, Bare) and body.layers
        )
        stacks = {TEXT: body} if body and has_stages else {}
        site_of = partial(self._site_of, _LATENTS if _LATENTS in learned else TEXT)
        return Pass({TEXT: fed.tokens}, stacks, site_of, run, losses, learned)

    def read(self, text: str, fed: Pass) -> Reading:
        reading, labels = super().read(text, fed), self.model.labels
        if not labels:
            return reading
        ids, tokens = self._batch(fed.tokens[TEXT])[0], reading.tokens[TEXT]
        return replace(reading, decision=decision(self.network, labels, ids, tokens, reading.maps))

    def _run(self, tokens: list[int]) -> str:
        model, network = self.model, self.network
        if model.labels:
            p = network(self._batch(tokens))[0].float().softmax(0).tolist()
            shares = sorted(zip(model.labels, p, strict=True), key=lambda pair: -pair[1])
            return listed(shares[:LIKELIEST])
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
        return Site(READING, _LATENTS, TEXT) if ".read." in layer else Site("self", units, units)


def _numbered(noun: str, count: int) -> list[str]:
    return [f"{noun} {n + 1}" for n in range(count)] if count > 1 else [noun]
