"""A translator, on its own translation or on a given one."""

from functools import partial

import torch

from regard.studies.inspect.labels import Spelt
from regard.studies.inspect.passes import Pass, Site
from regard.studies.inspect.subjects.subject import Input, Subject, check_length
from regard.tasks.translation.trained import TranslationModel

_SOURCE, _TARGET, _FED = "source", "target", "decoder input"


class Translator(Subject):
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
        check_length("source", source, searcher.longest)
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
            check_length("target", written, model.network.longest or 2 * searcher.longest)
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
