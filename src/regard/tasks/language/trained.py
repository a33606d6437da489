"""A trained language model with its vocabulary: text in, text out."""

import codecs
import unicodedata
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from regard.core.arguments import check_choice, check_count
from regard.data.published import PublishedVocabulary
from regard.data.vocabulary import Vocabulary
from regard.decoding.sampling import Sampling
from regard.errors import RegardError, warn
from regard.models.language.model import LanguageModel
from regard.tasks.fed import Fed, are_texts, check_text
from regard.tasks.language.generation import continue_tokens, generators, window_start
from regard.tasks.stored import Stored

MAX_TOKENS = 200


class TextModel(nn.Module):
    """A loaded language model. It offers `generate`, `stream`, `tokenize` and a call."""

    def __init__(self, network: LanguageModel, vocabulary: Vocabulary, chats: bool = False) -> None:
        """If it `chats`, a prompt is by default a message to answer, not a text to continue."""
        super().__init__()
        self.network, self.vocabulary, self.chats = network, vocabulary, chats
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
        chat: bool | None = None,
        system: str | None = None,
        batch_size: int = 32,
    ) -> list[str]:
        """What follows each prompt, without the prompt.

        With a seed each gets the text that it would get alone, and its repeats get other texts.
        `chat` and `system` are those of `tokenize`.
        """
        sampling = Sampling(temperature, top_k, top_p)
        check_count("generate", batch_size=batch_size)
        rows = self._encode(prompts, max_tokens, seed, chat, system)
        order = sorted(range(len(rows)), key=lambda index: len(rows[index]))
        written, randoms = [bytearray() for _ in rows], generators(rows, seed)
        for first in range(0, len(order), batch_size):
            batch = order[first : first + batch_size]
            chosen, own = [rows[index] for index in batch], [randoms[index] for index in batch]
            steps = continue_tokens(
                self.network, self.vocabulary, chosen, max_tokens, sampling, own
            )
            for tokens in steps:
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
        chat: bool | None = None,
        system: str | None = None,
    ) -> Iterator[str]:
        """As `generate` for one prompt, in pieces as they come. None ends inside a character."""
        if not isinstance(prompt, str):
            raise RegardError("stream takes one prompt, as in stream('Once upon').")
        sampling = Sampling(temperature, top_k, top_p)
        rows = self._encode([prompt], max_tokens, seed, chat, system)
        steps = continue_tokens(
            self.network, self.vocabulary, rows, max_tokens, sampling, generators(rows, seed)
        )
        spelt = (self.vocabulary.spellings[token] for (token,) in steps)
        return codecs.iterdecode(spelt, "utf-8", "replace")

    def tokenize(self, text: str, *, chat: bool | None = None, system: str | None = None) -> Fed:
        """With `chat`, the text is the user's message, after any `system` message.

        Without it, an empty text is the start of a document.
        """
        text, vocabulary = _tidy(text, "the prompt"), self.vocabulary
        if self.in_chat(chat, system):
            assert isinstance(vocabulary, PublishedVocabulary)
            messages = [{"role": "user", "content": text}]
            if system is not None:
                messages.insert(
                    0, {"role": "system", "content": _tidy(system, "the system message")}
                )
            return Fed.spelt(vocabulary.chat(messages), vocabulary)
        read = (
            vocabulary.framed if isinstance(vocabulary, PublishedVocabulary) else vocabulary.located
        )
        fed = Fed.of(text, read(text))
        return fed if fed.tokens else fed.between([vocabulary.opening], [])

    def in_chat(self, chat: bool | None, system: str | None) -> bool:
        """Whether these arguments make a prompt a message."""
        check_choice("generate", (True, False), chat=chat)
        if chat is False and system is not None:
            raise RegardError(
                "A system message is part of a chat. Leave out --system or --no-chat."
            )
        wanted = self.chats or system is not None if chat is None else chat
        if wanted and not _has_template(self.vocabulary):
            raise RegardError(
                "This model has no chat template, so it can only continue a text. Leave out --chat "
                "and --system, or choose an instruct model."
            )
        return wanted

    def forward(self, text: str, *, chat: bool | None = None, system: str | None = None) -> Tensor:
        """The logits, [time, token], for what follows each token that `tokenize` gives."""
        fed = self.tokenize(text, chat=chat, system=system)
        tokens = torch.tensor([fed.tokens], device=self.network.table.device)
        return self.network.logits(self.network(tokens))[0]

    def _encode(
        self,
        prompts: object,
        max_tokens: int,
        seed: int | None,
        chat: bool | None,
        system: str | None,
    ) -> list[list[int]]:
        if not are_texts(prompts):
            raise RegardError("generate takes a list of prompts, as in generate(['Once upon']).")
        check_count("generate", 0, max_tokens=max_tokens, seed=seed)
        rows = [self.tokenize(prompt, chat=chat, system=system).tokens for prompt in prompts]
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


def _tidy(text: object, what: str) -> str:
    """As the reader of training text has it."""
    if not isinstance(text, str):
        raise RegardError(f"Give {what} as text, not as {text!r:.60}.")
    check_text(text, what)
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n"))


def _has_template(vocabulary: Vocabulary) -> bool:
    return isinstance(vocabulary, PublishedVocabulary) and bool(
        vocabulary.conventions.chat_template
    )


def load(stored: Stored) -> TextModel:
    stored.expect("language")
    vocabulary, network = stored.vocabulary, stored.network()
    assert isinstance(network, LanguageModel)
    # One that was trained here last learned to continue texts.
    return TextModel(network, vocabulary, _has_template(vocabulary) and not stored.terms)
