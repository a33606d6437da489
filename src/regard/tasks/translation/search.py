"""Translating lines of text with beam search."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from regard.core.arguments import check_count
from regard.data.batches import pad
from regard.data.sentences import clear_sentences, cut_to_fit
from regard.data.vocabulary import END, PAD, START, Vocabulary
from regard.decoding.beam import Hypothesis, beam_search
from regard.errors import RegardError, warn
from regard.models.translator import Translator
from regard.tasks.translation.alignment import word_weights

# Control characters, and whatever else some reader takes for the end of a line.
_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


@dataclass(frozen=True)
class Translation:
    text: str
    capped: bool  # The model had not ended it at the length cap.
    broken: bool  # A sentence of the source was too long to be read whole.
    # Weights, [word of text, word of source], if asked for. Words are those of `str.split()`.
    alignment: Tensor | None


class Searcher:
    def __init__(self, network: Translator, vocabulary: Vocabulary, max_length: int) -> None:
        self.network, self.vocabulary = network, vocabulary
        self.longest = min(max_length, network.longest or max_length)
        # A model that learned only from single sentences would drop all but one of a line's.
        self.single_sentences = False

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
        lines = [unicodedata.normalize("NFC", _on_one_line(line)).strip() for line in lines]
        pieces, broken = self._pieces(lines)
        sources = self.vocabulary.encode([text for _, text in pieces])
        found: dict[int, Hypothesis] = {}
        order = sorted(range(len(sources)), key=lambda index: len(sources[index]))
        for first in range(0, len(order), batch_size):
            batch = order[first : first + batch_size]
            best = self._search([sources[index] for index in batch], beam, length_penalty)
            found.update(zip(batch, best, strict=True))

        parts: list[list[int]] = [[] for _ in lines]
        for index, (line, _) in enumerate(pieces):
            parts[line].append(index)
        return [
            self._join(line, [(sources[i], found[i]) for i in indices], forced, align)
            for line, indices, forced in zip(lines, parts, broken, strict=True)
        ]

    def warn_of_cuts(self, found: Sequence[Translation], unit: str = "line", by: str = "") -> None:
        """Names what was not translated whole. `by` names the model, where there are several."""
        model = by or "The model"
        if broken := _numbers(unit, [translation.broken for translation in found]):
            warn(
                f"{model} reads up to {self.longest} tokens, so it translated a longer sentence "
                f"of {broken} in pieces."
            )
        if capped := _numbers(unit, [translation.capped for translation in found]):
            warn(f"{model} did not end its translation of {capped}, which stops at the length cap.")

    def _pieces(self, lines: list[str]) -> tuple[list[tuple[int, str]], list[bool]]:
        """What the model reads, each with the index of its line; and which lines are broken."""

        def fits(text: str) -> bool:
            return len(self.vocabulary.encode([text])[0]) < self.longest

        pieces, broken = [], []
        for index, tokens in enumerate(self.vocabulary.encode(lines)):
            texts = clear_sentences(lines[index]) if self.single_sentences else [lines[index]]
            forced = False
            if len(tokens) >= self.longest:
                texts, forced = cut_to_fit(lines[index], fits)
            pieces += [(index, text) for text in texts if text]
            broken.append(forced)
        return pieces, broken

    def _search(self, sources: list[list[int]], beam: int, penalty: float) -> list[Hypothesis]:
        source = pad([[*tokens, END] for tokens in sources]).to(self.network.table.device)
        most = self.network.longest or 2 * self.longest
        caps = [min(3 * len(tokens) + 10, most) for tokens in sources]
        decoder = _Decoder(self.network, source)
        return beam_search(decoder, caps, start=START, end=END, beam=beam, length_penalty=penalty)

    def _join(
        self, line: str, parts: list[tuple[list[int], Hypothesis]], broken: bool, align: bool
    ) -> Translation:
        pieces = [(source, best.tokens) for source, best in parts]
        text = " ".join(filter(None, (self._text(target).strip() for _, target in pieces)))
        weights = word_weights(self.network, self._text, pieces, line, text) if align else None
        return Translation(text, not all(best.ended for _, best in parts), broken, weights)

    def _text(self, tokens: Sequence[int]) -> str:
        return _BREAKS.sub(" ", self.vocabulary.decode(tokens))

    def _check(self, lines: object, beam: int, size: int, penalty: float, align: bool) -> None:
        if (
            not isinstance(lines, Sequence)
            or isinstance(lines, str)
            or not all(isinstance(line, str) for line in lines)
        ):
            raise RegardError("translate takes a list of lines, as in translate(['The cat sat.']).")
        check_count("translate", beam=beam, batch_size=size)
        if not 0 <= penalty <= 10:
            raise RegardError(f"The length penalty must be from 0 to 10, but is {penalty}.")
        if align and self.network.aligner is None:
            raise RegardError(
                "This model has one context vector and no attention, so it has no alignments. "
                "Leave out --align, or train a model such as gru:bahdanau."
            )


class _Decoder:
    def __init__(self, network: Translator, source: Tensor) -> None:
        self.network, self.device = network, source.device
        self.state = network.encode(source, source != PAD)

    def step(self, tokens: Tensor) -> Tensor:
        barred = [PAD, START] if self.state.seen else [PAD, START, END]
        logits = self.network.predict(tokens[:, None].to(self.device), self.state)
        log_probs = logits[:, 0].float().log_softmax(-1)
        log_probs[:, barred] = -torch.inf
        return log_probs

    def reorder(self, rows: Tensor) -> None:
        self.state.reorder(rows.to(self.device))


def _on_one_line(line: str) -> str:
    """Only a break that is white space becomes a space, so that the words stay those of `split`."""
    return _BREAKS.sub(lambda found: " " * any(map(str.isspace, found[0])), line)


def _numbers(unit: str, marked: list[bool]) -> str:
    """Such as "lines 2, 7"; or nothing, if none is marked."""
    numbers = [str(number) for number, mark in enumerate(marked, 1) if mark]
    more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
    return f"{unit}{'s' if numbers[1:] else ''} {', '.join(numbers[:5])}{more}" if numbers else ""
