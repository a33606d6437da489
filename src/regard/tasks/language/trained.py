"""A trained language model with its vocabulary: text in, text out."""

import codecs
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from regard.core.arguments import check_count
from regard.data.vocabulary import END, Vocabulary
from regard.decoding.sampling import Sampling
from regard.errors import RegardError, warn
from regard.models.language_model import LanguageModel
from regard.tasks import saved
from regard.tasks.language.generation import continue_tokens, generators, window_start

MAX_TOKENS = 200


class TextModel(nn.Module):
    def __init__(self, network: LanguageModel, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.network, self.vocabulary = network, vocabulary
        self.eval()

    def generate(
        self,
        prompts: Sequence[str],
        max_tokens: int = MAX_TOKENS,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        batch_size: int = 32,
    ) -> list[str]:
        """What follows each prompt, without the prompt.

        With a seed each gets the text that it would get alone, and its repeats get other texts.
        """
        sampling = Sampling(temperature, top_k, top_p)
        check_count("generate", batch_size=batch_size)
        rows = self._encode(prompts, max_tokens, seed)
        order = sorted(range(len(rows)), key=lambda index: len(rows[index]))
        written, randoms = [bytearray() for _ in rows], generators(rows, seed)
        for first in range(0, len(order), batch_size):
            batch = order[first : first + batch_size]
            chosen, own = [rows[index] for index in batch], [randoms[index] for index in batch]
            for tokens in continue_tokens(self.network, chosen, max_tokens, sampling, own):
                for index, token in zip(batch, tokens, strict=True):
                    written[index] += self.vocabulary.spellings[token]
        return [text.decode(errors="replace") for text in written]

    def stream(
        self,
        prompt: str,
        max_tokens: int = MAX_TOKENS,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
    ) -> Iterator[str]:
        """The same for one prompt, in pieces as they come. No piece ends inside a character."""
        if not isinstance(prompt, str):
            raise RegardError("stream takes one prompt, as in stream('Once upon').")
        sampling = Sampling(temperature, top_k, top_p)
        rows = self._encode([prompt], max_tokens, seed)
        steps = continue_tokens(self.network, rows, max_tokens, sampling, generators(rows, seed))
        spelt = (self.vocabulary.spellings[token] for (token,) in steps)
        return codecs.iterdecode(spelt, "utf-8", "replace")

    def forward(self, text: str) -> Tensor:
        """The logits, [time, token], for what follows each token of `text`."""
        tokens = torch.tensor([self._tokens(text)], device=self.network.table.device)
        return self.network.logits(self.network(tokens))[0]

    def _encode(self, prompts: object, max_tokens: int, seed: int | None) -> list[list[int]]:
        if (
            not isinstance(prompts, Sequence)
            or isinstance(prompts, str)
            or not all(isinstance(prompt, str) for prompt in prompts)
        ):
            raise RegardError("generate takes a list of prompts, as in generate(['Once upon']).")
        check_count("generate", 0, max_tokens=max_tokens, seed=seed)
        rows = [self._tokens(prompt) for prompt in prompts]
        longest = max(map(len, rows), default=0)
        if start := window_start(self.network, longest):
            warn(
                f"A prompt has {longest:,} tokens, and the model's context holds "
                f"{self.network.context:,}, so it reads only the last {longest - start:,}."
            )
        if rows and (shortest := min(map(len, rows))) < self.network.prefix:
            warn(
                f"A prompt has {shortest} tokens, and the model has learned to predict only after "
                f"a prefix of {self.network.prefix}. Give a longer one for better text."
            )
        return rows

    def _tokens(self, text: str) -> list[int]:
        """An empty text is the start of a document."""
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise RegardError(
                f"Character {error.start + 1} of the prompt is not valid text. Give it as UTF-8."
            ) from None
        # As the reader of training text has it.
        text = unicodedata.normalize("NFC", text.replace("\r\n", "\n"))
        return self.vocabulary.encode([text])[0] or [END]


def load(run: Path) -> TextModel:
    saved.run_settings(run, "language")
    vocabulary = saved.read_vocabulary(run)
    network = saved.read_network(run, len(vocabulary))
    assert isinstance(network, LanguageModel)
    return TextModel(network, vocabulary)
