"""TMX 1.1 to 1.4: each unit holds a segment in each of several languages."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from regard.data.pairs.markup import Placed, text_of
from regard.data.pairs.units import Unit

TAGS = ("header", "tu")
_CODES = {"bpt", "ept", "it", "ph", "ut"}


def units(elements: Iterable[Placed]) -> Iterator[Unit]:
    source = ""
    for element, _ in elements:
        if element.tag == "header":
            source = element.get("srclang", "")
        elif element.tag == "tu":
            variants = element.findall("tuv")
            texts = [(v.get("lang", ""), text_of(v.find("seg"), _is_code)) for v in variants]
            yield Unit(element.get("srclang", source), texts)


def _is_code(element: Element) -> bool:
    return element.tag in _CODES
