"""Translating lines of text with beam search."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import torch
from torch import Tensor

from regard.core.arguments import check_count
from regard.core.host import moved, sent
from regard.data.batches import padded
from regard.data.published import PublishedVocabulary
from regard.data.sentences import clear_sentences, count_ends, cut_to_fit
from regard.data.vocabulary import Vocabulary
from regard.decoding.beam import Hypothesis, beam_search
from regard.errors import RegardError
from regard.models.translation.translator import Translator
from regard.tasks.fed import Fed, are_texts, check_text, is_blank
from regard.tasks.translation.alignment import Piece, subword_weights, word_weights

# Control characters, and whatever else some reader takes for the end of a line.
_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


@dataclass(frozen=True)
class Translation:
    text: str
    capped: bool  # The model had not ended it at the length cap.
    broken: bool  # A sentence of the source was too long to be read whole.
    # Weights, [word of text, word of source], if asked for. Words are those of `str.split()`.
    alignment: Tensor | None
    lacking: bool = False  # It or its source needs characters that the vocabulary lacks.


class Searcher:
    def __init__(self, network: Translator, vocabulary: Vocabulary, max_length: int) -> None:
        self.network, self.vocabulary = network, vocabulary
        self.longest = min(max_length, network.longest or max_length)
        self._most = network.longest or 2 * self.longest
        # A model that learned only from single sentences would drop all but one of a line's.
        self.single_sentences = False
        # One that only sometimes drops a sentence gets a second try at those lines.
        self.mends = False
        self.prefix = ""  # What the model reads before each source, to be told its task.
        self.aligner = network.aligner  # The layer that looks at what is to be written next.

    @torch.no_grad()
    def run(
        self,
        lines: Sequence[str],
        beam: int = 5,
        batch_size: int = 64,
        length_penalty: float = 1.0,
        align: bool = False,
    ) -> list[Translation]:
        self._check(lines, beam, batch_size, length_penalty, align)
        lines, settings = [_tidy(line) for line in lines], (beam, batch_size, length_penalty, align)
        found = self._translate(lines, self.single_sentences, *settings)
        if self.mends and not self.single_sentences:
            short = [n for n, line in enumerate(lines) if _lacks_a_sentence(line, found[n].text)]
            again = self._translate([lines[n] for n in short], True, *settings)
            for n, translation in zip(short, again, strict=True):
                found[n] = translation
        return found

    def _translate(
        self,
        lines: list[str],
        by_sentence: bool,
        beam: int,
        batch_size: int,
        length_penalty: float,
        align: bool,
    ) -> list[Translation]:
        pieces, broken = self._pieces(lines, by_sentence)
        sources = self.vocabulary.encode([self.prefix + text for _, text in pieces])
        found: dict[int, Hypothesis] = {}
        order = sorted(range(len(sources)), key=lambda index: len(sources[index]))
        for first in range(0, len(order), batch_size):
            batch = order[first : first + batch_size]
            tokens = [sources[index] for index in batch]
            best = self.search(tokens, [self.cap(each) for each in tokens], beam, length_penalty)
            found.update(zip(batch, best, strict=True))

        parts: list[list[int]] = [[] for _ in lines]
        for index, (line, _) in enumerate(pieces):
            parts[line].append(index)
        return [
            self._join(line, [(pieces[i][1], found[i]) for i in indices], forced, align)
            for line, indices, forced in zip(lines, parts, broken, strict=True)
        ]

    @torch.no_grad()
    def align(self, source: str, target: str) -> Tensor:
        """Weights, [word of target, word of source], for a translation that is given."""
        self._check_aligner()
        source, target = _tidy(source), _tidy(target)
        located = self.vocabulary.located(target)
        written = [target[:end] for _, end in located.offsets]
        return word_weights([self._piece(source, located.ids, written)], source, target)

    @torch.no_grad()
    def whole(self, line: str, beam: int = 5) -> Hypothesis:
        """The tokens that the model writes for a line, which is not cut into pieces."""
        source = self.source(line).tokens[:-1]
        return self.search([source], [self.cap(source)], beam)[0]

    def source(self, text: str) -> Fed:
        """What the encoder reads for a line that is translated whole."""
        text = self.prefix + _tidy(text)
        return Fed.of(text, self.vocabulary.located(text)).between([], [self.vocabulary.end])

    def target(self, text: str) -> Fed:
        """What the decoder reads as it writes this. Each token predicts the next, or the end."""
        text = _tidy(text)
        return Fed.of(text, self.vocabulary.located(text)).between([self.vocabulary.start], [])

    def _pieces(
        self, lines: list[str], by_sentence: bool
    ) -> tuple[list[tuple[int, str]], list[bool]]:
        """What the model reads, each with the index of its line; and which lines are broken."""

        def fits(text: str) -> bool:
            return len(self.vocabulary.encode([self.prefix + text])[0]) < self.longest

        pieces, broken = [], []
        for index, tokens in enumerate(self.vocabulary.encode([self.prefix + x for x in lines])):
            texts = clear_sentences(lines[index]) if by_sentence else [lines[index]]
            forced = False
            if len(tokens) >= self.longest:
                texts, forced = cut_to_fit(lines[index], fits)
            pieces += [(index, text) for text in texts if not is_blank(text)]
            broken.append(forced)
        return pieces, broken

    def cap(self, source: list[int]) -> int:
        """The most tokens that its translation may have."""
        return min(3 * len(source) + 10, self._most)

    @torch.inference_mode()
    def search(
        self, sources: list[list[int]], caps: list[int], beam: int, penalty: float = 1.0
    ) -> list[Hypothesis]:
        """One batch, whose sources have their prefix and no end token."""
        start, end = self.vocabulary.start, self.vocabulary.end
        source, mask = padded([[*tokens, end] for tokens in sources], self.vocabulary.pad)
        decoder = _Decoder(self.network, source, mask, self.vocabulary)
        if beam > 1:
            decoder.state.expect_reorders()
        return beam_search(decoder, caps, start=start, end=end, beam=beam, length_penalty=penalty)

    def _join(
        self, line: str, parts: list[tuple[str, Hypothesis]], broken: bool, align: bool
    ) -> Translation:
        texts = [self._text(best.tokens) for _, best in parts]
        # A published model's text is left as its tokenizer writes it, spaces at the ends included.
        whole = isinstance(self.vocabulary, PublishedVocabulary)
        text = " ".join(part if whole else part.strip() for part in texts if part.strip())
        weights = None
        if align:
            pieces = [self._piece(source, b.tokens, self._so_far(b.tokens)) for source, b in parts]
            weights = word_weights(pieces, line, text)
        tokens = chain(*self.vocabulary.encode([line]), *(best.tokens for _, best in parts))
        lacking = any(token in self.vocabulary.special for token in tokens)
        return Translation(text, not all(best.ended for _, best in parts), broken, weights, lacking)

    def _piece(self, source: str, target: list[int], written: list[str]) -> Piece:
        assert self.aligner is not None
        fed, skipped = self.source(source), len(self.prefix)
        own = [n for n, (_, end) in enumerate(fed.offsets) if end > skipped]
        steps = [self.vocabulary.start, *target]
        if (layer := self.network.input_aligner) and len(steps) <= self._most:
            weights = subword_weights(self.network, layer, fed.tokens, steps)[1:]
        else:
            weights = subword_weights(self.network, self.aligner, fed.tokens, steps[:-1] or steps)
        read = [fed.text[skipped : fed.offsets[n][1]] for n in own]
        return Piece(weights[: len(target), own], read, written)

    def _so_far(self, tokens: list[int]) -> list[str]:
        return [self._text(tokens[: n + 1]) for n in range(len(tokens))]

    def _text(self, tokens: Sequence[int]) -> str:
        return _BREAKS.sub(" ", self.vocabulary.decode(tokens))

    def _check(self, lines: object, beam: int, size: int, penalty: float, align: bool) -> None:
        if not are_texts(lines):
            raise RegardError("translate takes a list of lines, as in translate(['The cat sat.']).")
        for number, line in enumerate(lines, 1):
            check_text(line, f"line {number}")
        check_count("translate", beam=beam, batch_size=size)
        if not 0 <= penalty <= 10:
            raise RegardError(f"The length penalty must be from 0 to 10, but is {penalty}.")
        if len(self.vocabulary.encode([self.prefix])[0]) > self.longest // 2:
            raise RegardError(
                f"The prefix takes over half of the {self.longest} tokens that the model reads. "
                "Shorten it."
            )
        if align:
            self._check_aligner()

    def _check_aligner(self) -> None:
        if self.aligner is None:
            raise RegardError(
                "This model has one context vector and no attention, so it has no alignments. "
                "Leave out --align, or train a model such as gru:bahdanau."
            )


class _Decoder:
    def __init__(
        self, network: Translator, source: Tensor, mask: Tensor, vocabulary: Vocabulary
    ) -> None:
        self.network, self.device = network, network.table.device
        self.state = network.encode(moved(source, self.device), moved(mask, self.device))
        self.barred = sent([*vocabulary.unwritten, vocabulary.end], torch.long, self.device)

    def step(self, tokens: Tensor) -> Tensor:
        barred = self.barred[:-1] if self.state.seen else self.barred
        logits = self.network.predict(moved(tokens[:, None], self.device), self.state)
        return logits[:, 0].float().log_softmax(-1).index_fill_(1, barred, -torch.inf)

    def reorder(self, rows: Tensor) -> None:
        self.state.reorder(moved(rows, self.device))


def _lacks_a_sentence(line: str, translation: str) -> bool:
    sentences = len(clear_sentences(line))
    unended = not count_ends(line[-2:])
    return sentences > 1 and count_ends(translation) < sentences - unended


def _tidy(line: str) -> str:
    """Only a break that is white space becomes a space, so that the words stay those of `split`."""
    line = _BREAKS.sub(lambda found: " " * any(map(str.isspace, found[0])), line)
    return unicodedata.normalize("NFC", line).strip()
