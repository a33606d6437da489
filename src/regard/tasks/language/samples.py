"""Passages of the test text, with every model's continuation."""

import warnings
from collections.abc import Mapping

from regard.data.stream import Stream
from regard.data.vocabulary import Vocabulary
from regard.errors import RegardWarning
from regard.results import Continuation, Prompted
from regard.tasks.language.trained import load
from regard.tasks.stored import Stored

_SAMPLES, _TEMPERATURE = 3, 0.7
_PROMPT_BYTES, _WRITTEN_BYTES = 48, 160  # About.


def samples(runs: Mapping[str, Stored], test: Stream, vocabulary: Vocabulary) -> list[Prompted]:
    """Picks by place alone, evenly through the test text, so that no model is flattered."""
    tokens, spellings = test.tokens.tolist(), vocabulary.spellings
    per_byte = len(tokens) / sum(len(spellings[token]) for token in tokens)
    length = round(_WRITTEN_BYTES * per_byte)
    chosen: list[Prompted] = []
    for start in sorted({1 + len(test) * n // _SAMPLES for n in range(_SAMPLES)}):
        ahead = tokens[start : start + 3 * length]
        ahead = ahead[1:] if ahead[0] == test.end else ahead
        spelt = b"".join(spellings[token] for token in ahead[: [*ahead, test.end].index(test.end)])
        prompt, reference = _divide(spelt.decode(errors="ignore"))
        chosen.append(Prompted(prompt=prompt, reference=reference, outputs=[]))
    prompts = [sample["prompt"] for sample in chosen]
    for model, run in runs.items():
        with warnings.catch_warnings():  # That a small context holds only the end of a prompt.
            warnings.simplefilter("ignore", RegardWarning)
            texts = load(run).generate(
                prompts, length, temperature=_TEMPERATURE, seed=0, chat=False
            )
        for sample, text in zip(chosen, texts, strict=True):
            sample["outputs"].append(Continuation(model=model, text=text))
    return chosen


def _divide(text: str) -> tuple[str, str]:
    """A prompt and what follows it, from a paragraph's start to the end of a line or word."""
    if 0 <= (blank := text.find("\n\n")) < len(text) // 2:
        text = text[blank + 2 :]
    ends = text.find("\n", _PROMPT_BYTES // 4, 2 * _PROMPT_BYTES), text.find(" ", _PROMPT_BYTES)
    cut = next((end for end in ends if end > 0), min(_PROMPT_BYTES, len(text) // 2))
    return text[:cut], text[cut : cut + _WRITTEN_BYTES]
