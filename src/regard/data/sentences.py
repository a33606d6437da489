"""Cutting a line that is too long for a model into pieces that are not."""

import re
from collections.abc import Callable

# After a full stop or its like, with any closing quotes and brackets, and before the next word.
_SENTENCE = re.compile(r""".+?(?:[.!?…](?:\s?[»”)\]]|["'’])*\s+|[。！？]\s*|$)""", re.DOTALL)


def cut_to_fit(line: str, fits: Callable[[str], bool]) -> tuple[list[str], bool]:
    """The line's sentences, and whether one of them had to be cut too. No text is lost."""
    sentences = _SENTENCE.findall(line)
    pieces = [piece for sentence in sentences for piece in _halve(sentence.strip(), fits)]
    return pieces, len(pieces) > len(sentences)


def _halve(text: str, fits: Callable[[str], bool]) -> list[str]:
    if len(text) < 2 or fits(text):
        return [text]
    middle = len(text) // 2
    spaces = [match.start() for match in re.finditer(r"\s", text)]
    cut = min(spaces, key=lambda at: abs(at - middle), default=middle)
    return _halve(text[:cut].strip(), fits) + _halve(text[cut:].strip(), fits)
