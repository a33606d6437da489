"""XLIFF 1.2 and 2.0: each unit holds a source, and perhaps a target with its state."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from regard.data.pairs.markup import Placed, text_of
from regard.data.pairs.sides import SOURCE, TARGET
from regard.data.pairs.units import FUZZY, UNTRANSLATED, Unit

# The units of version 1, those of version 2, and the codes that the latter keeps before them.
TAGS = ("trans-unit", "segment", "originalData")
_CODES = {"x", "bx", "ex", "bpt", "ept", "it", "ph", "sc", "ec"}
_NOT_BEGUN = {"new", "needs-translation", "initial", "NotStarted"}
_UNCONFIRMED = ("needs-", "Draft", "Rejected")

_Segment = tuple[Element | None, Element | None, dict[str, str]]  # With its own attributes.


def units(elements: Iterable[Placed]) -> Iterator[Unit]:
    codes: dict[str | None, str | None] = {}
    for element, context in elements:
        if element.tag == "originalData":
            codes = {data.get("id"): data.text for data in element}
        elif element.tag in TAGS and context.get("restype") != "x-gettext-domain-header":
            for code in element.iterfind(".//ph[@dataRef]"):
                code.text = codes.get(code.get("dataRef"))
            for source, target, own in _segments(element):
                yield _unit(source, target, context | own)


def _segments(unit: Element) -> Iterator[_Segment]:
    """Version 1 may mark the sentences of a unit, each of which is translated or not."""
    target = unit.find("target")
    own = {} if target is None else target.attrib
    sources, targets = (_marked(each) for each in (unit.find("seg-source"), target))
    if not sources or not targets:
        yield unit.find("source"), target, own
        return
    states = {seg.get("id"): seg.attrib for seg in unit.iterfind("seg-defs/seg")}  # Of Trados.
    for name, source in sources.items():
        yield source, targets.get(name), own | states.get(name, {})


def _marked(side: Element | None) -> dict[str | None, Element]:
    marks = () if side is None else side.iterfind(".//mrk[@mtype='seg']")
    return {mark.get("mid"): mark for mark in marks}


def _unit(source: Element | None, target: Element | None, attributes: dict[str, str]) -> Unit:
    first = attributes.get("source-language") or attributes.get("srcLang") or SOURCE
    second = attributes.get("target-language") or attributes.get("trgLang")
    second = second or attributes.get("lang")
    texts = [(first, text_of(source, _is_code))]
    # Some tools leave the source's language on the target too.
    texts += [(second if second and second != first else TARGET, text_of(target, _is_code))]
    return Unit(first, texts, _fault(attributes))


def _fault(attributes: dict[str, str]) -> str | None:
    if attributes.get("translate") == "no":
        return "not for translation"
    # The standard's name for the state, Trados's and memoQ's.
    states = [attributes.get(name, "") for name in ("state", "conf", "status")]
    if _NOT_BEGUN.intersection(states):
        return UNTRANSLATED
    return FUZZY if any(state.startswith(_UNCONFIRMED) for state in states) else None


def _is_code(element: Element) -> bool:
    return element.tag in _CODES or element.get("mtype") == "x-sdl-deleted"
