"""XML as a stream of units, and the text of an element without its inline tags."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from regard.data import limits
from regard.data.sources import File
from regard.data.tables.rows import as_cell
from regard.data.text import decoded
from regard.errors import RegardError

_GAP = "\0"  # Where a code stood. No XML holds this character.
_AROUND_GAPS = re.compile(r"(?<! ) *\0[\0 ]*")
# A break, a tab or a space: as HTML, Word, RTF and memoQ write one, and as a code's type names one.
_SPACING = re.compile(
    r'<(\w+:)?(br|cr|tab)\b|&(nbsp|#160|#xa0);|\\(line|par|tab)\b|<mq:ch val="(\s|\\[nt])'
    r"|(x-|xlf:)?(lb|br|tab|line_?break)$|\s+$",
    re.IGNORECASE,
)
_DESCRIPTIONS = ("type", "ctype", "subType", "equiv", "equiv-text", "disp")
# Trados writes Word's two hyphens, and other control codes, as references that XML forbids.
_CONTROL = re.compile(r"&#(x0*([1-8bcef]|1[0-9a-f])|0*([1-8]|1[124-9]|2\d|3[01]));", re.IGNORECASE)
_HYPHENS = {"&#x1e;": "-", "&#30;": "-", "&#x1f;": "", "&#31;": ""}
_OPEN_REFERENCE = re.compile(r"(&#?\w{0,8})?\Z")


class Placed(NamedTuple):
    """Tags and attributes have lost their namespaces."""

    element: Element
    context: dict[str, str]  # Its attributes, over those of the elements that it lies in.


def elements(file: File, tags: Collection[str]) -> Iterator[Placed]:
    """The root, without its content, and then each element that has one of these tags."""
    collector = _Collector(tags, file.place)
    parser, started = DefusedXMLParser(target=collector), False
    try:
        for chunk in _without_controls(decoded(file, long_lines=True)):
            text = chunk if started else chunk.lstrip()  # XML allows none before its declaration.
            started, collector.held = started or bool(text), collector.held + len(text)
            parser.feed(text)
            limits.check_length(collector.held, f"An element of {file.place}")
            yield from collector.take()
        parser.close()
    except DefusedXmlException as error:
        raise RegardError(
            f"{file.place} declares entities, which can grow without bound or name other files. "
            "Write them out, and remove the DOCTYPE."
        ) from error
    except ParseError as error:
        raise RegardError(
            f"{file.place} is not well-formed XML ({error}). Mend it there, or export it again."
        ) from error
    yield from collector.take()


def text_of(element: Element | None, is_code: Callable[[Element], bool]) -> str:
    """A tag that `is_code` goes with its content. Any other leaves the text that it marks."""
    text = "" if element is None else "".join(_pieces(element, is_code))
    return as_cell(_AROUND_GAPS.sub(lambda gap: " " * (" " in gap[0]), text))


def _pieces(parent: Element, is_code: Callable[[Element], bool]) -> Iterator[str]:
    yield parent.text or ""
    for child in parent:
        if child.tag == "cp":
            yield _character(child.get("hex", ""))
        elif is_code(child):
            yield " " + _GAP if _parts_words(child) else _GAP
        else:
            yield from _pieces(child, is_code)
        yield child.tail or ""


def _parts_words(code: Element) -> bool:
    return any(_SPACING.match(text or "") for text in (code.text, *map(code.get, _DESCRIPTIONS)))


def _without_controls(chunks: Iterable[str]) -> Iterator[str]:
    rest = ""
    for chunk in chunks:
        text = _CONTROL.sub(lambda found: _HYPHENS.get(found[0].lower(), " "), rest + chunk)
        rest = _OPEN_REFERENCE.findall(text[-10:])[0]
        yield text[: len(text) - len(rest)]
    yield rest


def _character(digits: str) -> str:
    """XLIFF 2's spelling of one that XML cannot hold. Those are control codes, and no text."""
    point = int(digits, 16) if re.fullmatch(r"[0-9a-fA-F]{1,6}", digits) else 0
    return chr(point) if point < 0x110000 and chr(point).isprintable() else " " + _GAP


class _Collector:
    """The parser's target. It builds only the elements that are wanted, and keeps none of them."""

    def __init__(self, tags: Collection[str], place: str) -> None:
        self.held = 0  # Characters that were fed since the last point at which nothing was kept.
        self._tags, self._place = tags, place
        self._contexts: list[dict[str, str]] = [{}]
        self._builder: TreeBuilder | None = None
        self._depth = 0  # Of the element that is being built.
        self._done: list[Placed] = []

    def take(self) -> list[Placed]:
        done, self._done = self._done, []
        return done

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._contexts) > limits.MOST_DEPTH:
            raise limits.too_deep(self._place)
        tag, own = _local(tag), {_local(name): value for name, value in attributes.items()}
        context = self._contexts[-1]
        self._contexts.append(context if self._builder else context | own)
        if len(self._contexts) == 2:
            self._done.append(Placed(Element(tag), own))
        elif not self._builder and tag in self._tags:
            self._builder, self._depth = TreeBuilder(), len(self._contexts)
        if self._builder:
            self._builder.start(tag, own)

    def data(self, text: str) -> None:
        if self._builder:
            self._builder.data(text)
        else:
            self.held = 0

    def end(self, tag: str) -> None:
        if self._builder:
            element = self._builder.end(_local(tag))
            if len(self._contexts) == self._depth:
                self._done.append(Placed(element, self._contexts[-1]))
                self._builder = None
        if not self._builder:
            self.held = 0
        self._contexts.pop()


def _local(name: str) -> str:
    return name.rpartition("}")[2]
