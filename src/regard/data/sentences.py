"""Cutting a line that is too long for a model into pieces that are not."""

import re
from collections.abc import Callable
from itertools import pairwise

# After a full stop or its like, with any closing quotes and brackets, and before the next word.
_SENTENCE = re.compile(r""".+?(?:[.!?…](?:\s?[»”)\]]|["'’])*\s+|[。！？]\s*|$)""", re.DOTALL)
_STOP = re.compile(r"(?<!\w)(\w{3,}) ?[.!?]\s+(?=(\w))")
_END = re.compile(r"[.!?…](?![\w.!?])|[。！？]")


def cut_to_fit(line: str, fits: Callable[[str], bool]) -> tuple[list[str], bool]:
    """The line's sentences, and whether one of them had to be cut too. No text is lost."""
    sentences = _SENTENCE.findall(line)
    pieces = [piece for sentence in sentences for piece in _halve(sentence.strip(), fits)]
    return pieces, len(pieces) > len(sentences)


def clear_sentences(line: str) -> list[str]:
    """Cuts only between a word in lower case and a capital, so that "Mr. Smith" stays whole."""
    ends = [m.end() for m in _STOP.finditer(line) if m[1].islower() and m[2].isupper()]
    return [line[first:last].strip() for first, last in pairwise([0, *ends, len(line)])]


def count_ends(text: str) -> int:
    """Signs that may end a sentence. It errs upwards, as at "Mr."."""
    return len(_END.findall(text))


def _halve(text: str, fits: Callable[[str], bool]) -> list[str]:
    if len(text) < 2 or fits(text):
        return [text]
    middle = len(text) // 2
    spaces = [match.start() for match in re.finditer(r"\s", text)]
    cut = min(spaces, key=lambda at: abs(at - middle), default=middle)
    return _halve(text[:cut].strip(), fits) + _halve(text[cut:].strip(), fits)
