"""From tokens to labels that can be read, and to the words that they spell."""

import json
import unicodedata
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise
from typing import Protocol

from torch import Tensor

from regard.data.vocabulary import Vocabulary
from regard.report.formats import escaped, visible
from regard.report.inspect.findings import Tokens
from regard.tasks.fed import Fed

_APOSTROPHES = "'’"
_CONTINUES = "##"  # Begins a WordPiece token that is not the first of its word.
_LISTED, _QUOTED = 5, 20  # The most unknown texts in a notice, and characters of each.


class Names(Protocol):
    def tokens(self, ids: Sequence[int], states: Tensor | None = None) -> Tokens: ...

    def is_word(self, token: int) -> bool:
        """Whether it spells anything: a table has rows for special tokens, and may have spares."""


class Numbers:
    """The names of tokens that spell nothing, as those of the recall task."""

    def __init__(self, blank: int) -> None:
        self.blank = blank

    def tokens(self, ids: Sequence[int], states: Tensor | None = None) -> Tokens:
        labels = [str(token) if self.is_word(token) else "." for token in ids]
        special = [not self.is_word(token) for token in ids]
        return Tokens(labels, list(range(len(ids))), labels, special, states)

    def is_word(self, token: int) -> bool:
        return token != self.blank


class Spelt:
    """A token that holds part of a character is labelled with all of it, as in 漢(1/3)."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        model = json.loads(vocabulary.serialised)["model"]
        self.word_pieces = model.get("continuing_subword_prefix") == _CONTINUES
        # A unigram model gives the id of its token for what it cannot spell, and others the name.
        name = model.get("unk_token")
        self.unknown: int | None = model["vocab"].get(name) if name else model.get("unk_id")

    def tokens(self, ids: Sequence[int], states: Tensor | None = None) -> Tokens:
        special = [not self.is_word(token) for token in ids]
        labels: list[str] = []
        words: list[str] = []
        word_of: list[int] = []
        for is_word, run in groupby(ids, self.is_word):
            if is_word:
                pieces = [self.vocabulary.spellings[token] for token in run]
                own, groups = _labels(pieces), self._words(pieces)
            else:
                own = [escaped(self.vocabulary.special.get(t, f"<{t}>")) for t in run]
                groups = [(label, 1) for label in own]
            labels += own
            for word, count in groups:
                word_of += [len(words)] * count
                words.append(word)
        return Tokens(labels, word_of, words, special, states)

    def is_word(self, token: int) -> bool:
        return bool(self.vocabulary.spellings[token])

    def losses(self, *texts: Fed) -> list[str]:
        """A notice, if the vocabulary cannot spell some of these."""
        lost = dict.fromkeys(
            f"“{escaped(fed.text[start:end][:_QUOTED])}”"
            for fed in texts
            for token, (start, end) in zip(fed.tokens, fed.offsets, strict=True)
            if token == self.unknown
        )
        if self.unknown is None or not lost:
            return []
        listed = ", ".join(list(lost)[:_LISTED]) + " and more" * (len(lost) > _LISTED)
        (label,) = self.tokens([self.unknown]).labels
        return [f"The model's vocabulary cannot spell {listed}, so it reads {label} there."]

    def _words(self, pieces: list[bytes]) -> list[tuple[str, int]]:
        """Each word, and how many tokens it has."""
        if self.word_pieces:
            joins = [piece.startswith(_CONTINUES.encode()) for piece in pieces]
            pieces = [piece.removeprefix(_CONTINUES.encode()) for piece in pieces]
        else:
            text, spans = _characters(pieces)
            joins = [False, *(_joins(text, *pair) for pair in pairwise(spans))]
        groups: list[list[bytes]] = []
        for piece, joined in zip(pieces, joins, strict=True):
            if not (joined and groups):
                groups.append([])
            groups[-1].append(piece)
        texts = (_decoded(b"".join(group)) for group in groups)
        return [(_shown(t.strip(" ") or t), len(g)) for t, g in zip(texts, groups, strict=True)]


def _characters(pieces: list[bytes]) -> tuple[str, list[range]]:
    """The text, and the characters of which each piece holds a byte."""
    text = _decoded(b"".join(pieces))
    owner = [n for n, c in enumerate(text) for _ in c.encode(errors="surrogateescape")]
    ends = accumulate(map(len, pieces))
    bounds = ((end - len(piece), end - 1) for piece, end in zip(pieces, ends, strict=True))
    return text, [range(owner[first], owner[last] + 1) for first, last in bounds]


def _labels(pieces: list[bytes]) -> list[str]:
    text, spans = _characters(pieces)
    holders: list[list[int]] = [[] for _ in text]
    for piece, span in enumerate(spans):
        for character in span:
            holders[character].append(piece)

    def part(piece: int, character: int) -> str:
        sharing = holders[character]
        share = f"({sharing.index(piece) + 1}/{len(sharing)})" if sharing[1:] else ""
        return text[character] + share

    return [_shown("".join(part(n, c) for c in span)) for n, span in enumerate(spans)]


def _joins(text: str, before: range, own: range) -> bool:
    """Whether a piece continues the word of the one before. A lone space begins the next word."""
    at = own.start
    if at in before:
        return True
    if text[at].isspace():
        return False
    if text[before.start : at] == " " or unicodedata.category(text[at]).startswith("M"):
        return True
    left = at - 2 if text[at - 1] in _APOSTROPHES else at - 1
    right = at + 1 if text[at] in _APOSTROPHES else at
    return left >= 0 and right < len(text) and _in_word(text[left]) and _in_word(text[right])


def _in_word(character: str) -> bool:
    """Chinese and Japanese are written without spaces, so their letters would never stop."""
    name = unicodedata.name(character, "")
    unspaced = name.startswith(("CJK", "HIRAGANA", "KATAKANA"))
    return unicodedata.category(character)[0] in "LMN" and not unspaced


def _decoded(spelling: bytes) -> str:
    return spelling.decode(errors="surrogateescape")


def _shown(text: str) -> str:
    """An accent with no letter gets a dotted circle to sit on."""
    base = "◌" if unicodedata.category(text[0]).startswith("M") else ""
    return visible(base + text)
