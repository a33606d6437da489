"""What a model is fed for a text."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeGuard

from tokenizers import Encoding

from regard.data.vocabulary import Vocabulary
from regard.errors import RegardError


@dataclass(frozen=True)
class Fed:
    text: str  # As the model reads it: normalised, and with any prefix or layout of a chat.
    tokens: list[int]
    offsets: list[tuple[int, int]]  # Each token's characters in it. A token that is added has none.

    @classmethod
    def of(cls, text: str, encoding: Encoding) -> Self:
        return cls(text, encoding.ids, encoding.offsets)

    @classmethod
    def spelt(cls, tokens: list[int], vocabulary: Vocabulary) -> Self:
        """For tokens that come from no one text. Those that share a character each span it."""
        offsets, characters = [], 0
        spellings = [vocabulary.spellings[token] for token in tokens]
        for spelling in spellings:
            begins = [byte >> 6 != 2 for byte in spelling]  # Later bytes are 10xxxxxx.
            first = characters - (bool(begins) and not begins[0])
            characters += sum(begins)
            offsets.append((first, characters))
        return cls(b"".join(spellings).decode(errors="replace"), tokens, offsets)

    def between(self, before: list[int], after: list[int]) -> "Fed":
        offsets = [(0, 0)] * len(before) + self.offsets + [(0, 0)] * len(after)
        return Fed(self.text, before + self.tokens + after, offsets)


def check_text(text: str, what: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise RegardError(
            f"Character {error.start + 1} of {what} is not valid text. Give it as UTF-8."
        ) from None


def are_texts(given: object) -> TypeGuard[Sequence[str]]:
    """One text is a sequence of texts too, but is never meant as one."""
    if not isinstance(given, Sequence) or isinstance(given, str):
        return False
    return all(isinstance(text, str) for text in given)


def is_blank(text: str) -> bool:
    """Whether it has only spaces, and characters of no width that tokenizers drop."""
    return all(c.isspace() or unicodedata.category(c) == "Cf" for c in text)
