"""From tokens to words: finding one, and merging a map's rows and columns."""

import torch
from torch import Tensor

from regard.errors import RegardError, unknown
from regard.report.inspect.findings import Tokens

Word = str | int


def merged(weights: Tensor, queries: Tokens, keys: Tokens) -> Tensor:
    """A word gets the sum of its tokens' columns and the mean of their rows, so rows keep sums.

    Clark et al. (2019), "What Does BERT Look At?", section 4.1, arXiv:1906.04341.
    """
    rows, columns = (_membership(tokens) for tokens in (queries, keys))
    return (rows / rows.sum(0)).T @ weights @ columns


def _membership(tokens: Tokens) -> Tensor:
    return torch.eye(len(tokens.words))[tokens.word_of]


def positions(tokens: Tokens, word: Word) -> list[int]:
    """Of the tokens of a word, which is given by its text or by its index in `tokens.words`."""
    index = _index(tokens.words, word)
    return [position for position, own in enumerate(tokens.word_of) if own == index]


def _index(words: list[str], word: Word) -> int:
    if isinstance(word, int) and not isinstance(word, bool) and -len(words) <= word < len(words):
        return word % len(words)
    if not isinstance(word, str):
        raise RegardError(f"Give a word, or its index from 0 to {len(words) - 1}, not {word!r}.")
    found = [n for n, own in enumerate(words) if own == word]
    found = found or [n for n, own in enumerate(words) if own.casefold() == word.casefold()]
    if not found:
        raise unknown("word", word, set(words))
    if found[1:]:
        raise RegardError(
            f"{word!r} occurs {len(found)} times. Give its index among the words: "
            f"{' or '.join(map(str, found))}."
        )
    return found[0]
