"""What the name of a column or a file says it holds: the source, the target or a language."""

import re
import unicodedata
from functools import lru_cache

SOURCE, TARGET, ENGLISH = "source", "target", "en"

_ROLES = {
    SOURCE: "source src original input",
    TARGET: "target tgt trg translation translated reference ref output cible traduction",
}
# Each language's two-letter code, then its other codes and names, without accents.
_LANGUAGES = """
    en eng english anglais, fr fra fre french francais, de deu ger german deutsch allemand,
    es spa spanish espanol espagnol, it ita italian italiano italien, nl nld dutch nederlands,
    pt por portuguese portugues, ru rus russian russe, zh zho cmn chinese chinois,
    ja jpn japanese japonais, ko kor korean, ar ara arabic arabe, hi hin hindi, pl pol polish,
    cs ces czech, sk slk slovak, sl slv slovenian, sv swe swedish, da dan danish, fi fin finnish,
    no nb nob nor norwegian, is isl icelandic, et est estonian, lv lav latvian, lt lit lithuanian,
    hu hun hungarian, ro ron romanian, bg bul bulgarian, hr hrv croatian, sr srp serbian,
    uk ukr ukrainian, el ell greek, tr tur turkish, he heb hebrew, fa fas persian, ur urd urdu,
    bn ben bengali, ta tam tamil, te tel telugu, mr mar marathi, th tha thai, vi vie vietnamese,
    id ind indonesian, ms msa malay, tl tgl tagalog, sw swa swahili, ca cat catalan,
    eu eus basque, cy cym welsh, ga gle irish, eo epo esperanto
"""
_SIDES = {name: role for role, names in _ROLES.items() for name in names.split()} | {
    name: names.split()[0] for names in _LANGUAGES.split(",") for name in names.split()
}
_FILLER = re.compile(r"(text|texte|sentence|phrase|segment|word|string)s?")
_LOCALE = re.compile(r"([a-z]{2,3})(?:[-_](?:[a-z]{2}|\d{3}|latn|cyrl|arab|han[st])){1,2}")
_LONGEST = 60  # Characters.


@lru_cache(maxsize=1024)
def language_of(tag: str) -> str:
    """Without its region or script, and in two letters where those are known: fr for fra-CA."""
    first = re.split("[-_@]", tag)[0].lower()
    return side_of(first) or first


def side_of(name: str) -> str | None:
    """`SOURCE`, `TARGET` or a language's code, for names like "Source text" and "fr-CA"."""
    if len(name) > _LONGEST:
        return None
    name = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name.strip().casefold()))
    if locale := _LOCALE.fullmatch(name.removeprefix("translation.")):
        name = locale[1]
    name = re.sub(r"(?<=\w) *\(.*\)$", "", name)  # "French (Canada)"
    if re.search(r"[,!?]|\.$", name):  # A sentence, however short.
        return None
    words = [word for word in re.findall(r"[^\W_]+", name) if not _FILLER.fullmatch(word)]
    if not words or len(words) > 2 or not all(word in _SIDES for word in words):
        return None
    sides = {_SIDES[word] for word in words}
    languages = sides - {SOURCE, TARGET}
    # "translation.en" and "translation.fr" differ only by their language.
    sides = languages if words[0] == "translation" and languages else sides - languages or sides
    return sides.pop() if len(sides) == 1 else None
