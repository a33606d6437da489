"""What `inspect` returns: a page, JSON, a heat map for a terminal, and tensors with labels."""

import os
from pathlib import Path
from typing import NamedTuple

from rich.text import Text
from torch import Tensor

from regard.errors import RegardError, counted, unknown
from regard.report.inspect import viewer
from regard.report.inspect.findings import Findings, Map, Reading, Tokens
from regard.report.inspect.findings_json import as_json
from regard.report.inspect.shades import shades
from regard.studies.inspect.choices import index_of
from regard.studies.inspect.page import framed, save_page
from regard.studies.inspect.words import Word, merged, positions


class Weights(NamedTuple):
    """`values` is [query, key] for one head, or else [head, query, key]. The rest label them."""

    values: Tensor
    queries: list[str]
    keys: list[str]


class Link(NamedTuple):
    """The weight that one word gives another in one head."""

    layer: int
    head: int
    weight: float


class Inspection:
    """A model's attention on one text, or on two. A notebook shows its page.

    Layers, heads and inputs are numbered from 1, as on the page. A word is given by its text, or
    by its index in the list of words. `site` names a kind of attention, such as a translator's
    "encoder", "decoder" or "cross".
    """

    def __init__(self, findings: Findings) -> None:
        self._findings = findings

    @property
    def findings(self) -> Findings:
        """Everything that was found, as dataclasses."""
        return self._findings

    @property
    def results(self) -> list[str]:
        """For each input: its translation, its label or the likeliest words."""
        return [reading.result for reading in self.findings.readings]

    def map(self, layer: int | None = None, *, site: str | None = None, input: int = 1) -> Map:
        """A layer's weights, scores, q, k and v. By default the last, or the one that aligns."""
        layers = self._site(self._reading(input), site)
        if layer is None:
            return next((m for m in layers if m.name == self.findings.aligner), layers[-1])
        return layers[index_of("layer", layer, len(layers))]

    def weights(
        self,
        layer: int | None = None,
        head: int | None = None,
        *,
        site: str | None = None,
        words: bool = False,
        input: int = 1,
    ) -> Weights:
        """The weights of the layer that `map` gives. `words` merges each word's tokens."""
        reading, chosen = self._reading(input), self.map(layer, site=site, input=input)
        values = chosen.weights
        if head is not None:
            values = values[index_of("head", head, len(values))]
        queries, keys = reading.tokens[chosen.queries], reading.tokens[chosen.keys]
        if words:
            return Weights(merged(values, queries, keys), queries.words, keys.words)
        return Weights(values, queries.labels, keys.labels)

    def word_weights(self, input: int = 1) -> list[tuple[str, float]]:
        """Each word, with the weight that a classifier's decision gave it."""
        if (decision := self._reading(input).decision) is None:
            raise RegardError(
                "This model gives no label by weighing words. Inspect an encoder that classifies, "
                "or bag-of-words."
            )
        return list(zip(decision.words, decision.weights.tolist(), strict=True))

    def rank(
        self, query: Word, key: Word, *, site: str | None = None, input: int = 1
    ) -> list[Link]:
        """Every head, by the magnitude of the weight that one word gives another."""
        reading, links = self._reading(input), []
        for layer in self._site(reading, site):
            rows = positions(reading.tokens[layer.queries], query)
            columns = positions(reading.tokens[layer.keys], key)
            weights = layer.weights[:, rows][:, :, columns].sum(2).mean(1).tolist()
            links += [Link(layer.depth + 1, head, w) for head, w in enumerate(weights, 1)]
        return sorted(links, key=lambda link: -abs(link.weight))

    def vectors(self, word: Word, *, sequence: str | None = None, input: int = 1) -> Tensor:
        """[stage, dim]: the mean of a word's tokens in the embeddings, and after each layer."""
        having = {n: t for n, t in self._reading(input).tokens.items() if t.states is not None}
        if sequence is not None and sequence not in having:
            raise unknown("sequence", sequence, having)
        tokens: Tokens = having[sequence or next(iter(having))]
        assert tokens.states is not None
        return tokens.states[:, positions(tokens, word)].mean(1)

    def heat_map(
        self,
        layer: int | None = None,
        head: int | None = None,
        *,
        site: str | None = None,
        words: bool = False,
        input: int = 1,
        width: int = 100,
    ) -> Text:
        """A map for a terminal, in colour under `rich.print`. Without `head`, the heads' mean."""
        chosen = self.map(layer, site=site, input=input)
        values, queries, keys = self.weights(layer, head, site=site, words=words, input=input)
        which = f"head {head or 1}"
        if head is None:
            which = f"mean of {len(values)} heads" if len(values) > 1 else which
            values = values.mean(0)
        kind = "Layer" if chosen.site == "self" else f"{chosen.site.capitalize()} layer"
        title = f"{kind} {chosen.depth + 1}, {which}{', implied weights' * chosen.implied}\n"
        return Text.assemble((title, "bold"), shades(queries, keys, values, width))

    def html(self, view: str = "") -> str:
        """The page, which opens at `view`, written as in its address: "view=map&layer=3"."""
        return viewer.render(self.findings, view)

    def json(self) -> str:
        """What `regard inspect --json` writes."""
        return as_json(self.findings)

    def save(self, path: str | os.PathLike[str], view: str = "") -> Path:
        """Writes the page, which opens at `view`, to this file, and returns its path."""
        return save_page(path, self.html(view))

    def _repr_html_(self) -> str:
        return framed(self.html(), self.findings.model)

    def __repr__(self) -> str:
        readings = self.findings.readings
        sizes = counted(len(readings), "input"), counted(len(readings[0].maps), "map")
        return f"<Inspection of {self.findings.model}: {', '.join(sizes)}>"

    def _reading(self, number: int) -> Reading:
        return self.findings.readings[index_of("input", number, len(self.findings.readings))]

    def _site(self, reading: Reading, site: str | None) -> list[Map]:
        sites = list(dict.fromkeys(layer.site for layer in reading.maps))
        if not sites:
            raise RegardError("This model has no attention, so it has no weights to show.")
        if site is None:
            site = "cross" if "cross" in sites else sites[0]
        if site not in sites:
            raise RegardError(f"This model has no site {site!r}. Choose from: {', '.join(sites)}.")
        return [layer for layer in reading.maps if layer.site == site]
