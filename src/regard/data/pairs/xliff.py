"""XLIFF 1.2 and 2.0: each unit holds a source, and perhaps a target with its state."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from regard.data.pairs.markup import Placed, text_of
from regard.data.pairs.sides import SOURCE, TARGET
from regard.data.pairs.units import FUZZY, UNTRANSLATED, Unit

TAGS = ("trans-unit", "segment")  # Of version 1, and of version 2.
_CODES = {"x", "bx", "ex", "bpt", "ept", "it", "ph", "sc", "ec"}
_NOT_BEGUN = {"new", "needs-translation", "initial"}


def units(elements: Iterable[Placed]) -> Iterator[Unit]:
    for element, context in elements:
        if element.tag not in TAGS or context.get("restype") == "x-gettext-domain-header":
            continue
        source, target = element.find("source"), element.find("target")
        of_target = {} if target is None else target.attrib
        first = context.get("source-language") or context.get("srcLang") or SOURCE
        second = context.get("target-language") or context.get("trgLang") or of_target.get("lang")
        texts = [(first, text_of(source, _is_code))]
        # Some tools leave the source's language on the target too.
        texts += [(second if second and second != first else TARGET, text_of(target, _is_code))]
        yield Unit(first, texts, _fault(context | of_target))


def _fault(attributes: dict[str, str]) -> str | None:
    if attributes.get("translate") == "no":
        return "not for translation"
    if (state := attributes.get("state", "")) in _NOT_BEGUN:
        return UNTRANSLATED
    return FUZZY if state.startswith("needs-") else None


def _is_code(element: Element) -> bool:
    return element.tag in _CODES or element.get("mtype") == "x-sdl-deleted"
