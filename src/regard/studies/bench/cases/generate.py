"""Writing one text with a published language model, beside transformers' `generate`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

import torch

from regard.decoding.sampling import Sampling
from regard.errors import RegardError
from regard.studies.bench.cases import published
from regard.studies.bench.race import REGARD, Race, Runner, missing
from regard.studies.bench.timing import difference
from regard.tasks.language.generation import continue_tokens
from regard.tasks.language.trained import TextModel

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "Tell me a long story about a lighthouse keeper."


@dataclass(frozen=True)
class Generating:
    """A turn reads a chat's prompt, and then writes the likeliest tokens."""

    group = "Generating with SmolLM2-135M, at batch 1"
    tokens: int = 64
    int8: bool = False

    @property
    def name(self) -> str:
        return f"{self.tokens} tokens, {'int8' if self.int8 else 'float32'}"

    def race(self) -> Race:
        model: TextModel = published.ours(MODEL)
        prompt = model.tokenize(PROMPT).tokens
        exact = partial(self._write, model, prompt)
        timed: TextModel = published.ours(MODEL, True) if self.int8 else model
        own = partial(self._write, timed, prompt)
        written = own(0)
        runners = [Runner(REGARD, own, "regard", facts=_facts(written))]
        detail, skipped = f"after a prompt of {len(prompt)} tokens", {}
        if self.int8:
            with torch.no_grad():
                rough, right = (each(PROMPT).argmax(1).tolist() for each in (timed, model))
            _check("int8", rough, right, least=0.7)
            beside = Runner("regard, float32", exact, "aside", facts=_facts(exact(0), written))
            return Race([*runners, beside], detail=detail)
        try:
            runners.append(self._transformers(model, prompt, written))
        except ImportError as error:
            skipped["transformers"] = missing(error, "transformers")
        weights = sum(weight.numel() for weight in model.network.parameters())
        # Each step reads every weight once: the table that embeds also scores.
        flops, read = 2 * weights * (len(prompt) + len(written)), 4 * weights * len(written)
        return Race(runners, flops, read, skipped=skipped, detail=detail)

    def _write(self, model: TextModel, prompt: list[int], turn: int) -> list[int]:
        greedy = self.tokens, Sampling(0.0), [Random(0)]
        return [
            token
            for (token,) in continue_tokens(model.network, model.vocabulary, [prompt], *greedy)
        ]

    def _transformers(self, model: TextModel, prompt: list[int], written: list[int]) -> Runner:
        network = published.in_transformers(MODEL, "AutoModelForCausalLM")
        tokens = torch.tensor([prompt])
        with torch.inference_mode():
            error = difference([model(PROMPT)], [network(tokens).logits[0]], "transformers", MODEL)

        @torch.inference_mode()
        def write(turn: int) -> list[int]:
            found = network.generate(
                input_ids=tokens,
                attention_mask=torch.ones_like(tokens),
                do_sample=False,
                max_new_tokens=len(written),
            )
            return list(found[0, len(prompt) :].tolist())

        theirs = write(0)
        _check("transformers", theirs[:8], written[:8], least=1)
        return Runner("transformers", write, error=error, facts=_facts(theirs, written))


def _check(name: str, found: list[int], expected: list[int], least: float) -> None:
    if sum(a == b for a, b in zip(found, expected, strict=False)) < least * len(expected):
        raise RegardError(f"regard and {name} differ in their best tokens. Please report this.")


def _facts(
    written: list[int], ours: list[int] | None = None
) -> Callable[[float], dict[str, float]]:
    same = {}
    if ours is not None:
        same["same_tokens"] = sum(a == b for a, b in zip(written, ours, strict=False)) / len(ours)
    return lambda seconds: {"tokens_per_second": len(written) / seconds, **same}
