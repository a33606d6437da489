"""French forms: agreement, and the changes a word undergoes beside its neighbour."""

from regard.data.grammar.lexicon import Adjective, Determiner

# Every h in the lexicon is an h muet, which counts as a vowel.
VOWELS = frozenset("aeiouàâéèêîôœh")

_BEFORE_VOWEL = {
    "le": "l'",
    "la": "l'",
    "ce": "cet",
    "ma": "mon",
    "sa": "son",
    "beau": "bel",
    "nouveau": "nouvel",
    "vieux": "vieil",
}
_ELISIONS = {"de": "d'", "ne": "n'", "que": "qu'"}
_FUSIONS = {
    ("à", "le"): "au",
    ("à", "les"): "aux",
    ("de", "le"): "du",
    ("de", "les"): "des",
    ("si", "il"): "s'il",
}

# The only words that `fuse` can join to the next.
FUSIBLE = frozenset({"l'", *_ELISIONS, *(first for first, _ in _FUSIONS)})


def adjective_form(adjective: Adjective, feminine: bool, plural: bool, noun: str = "") -> str:
    """Make an adjective agree. Give `noun` only when the adjective comes just before it."""
    form = adjective.french[2 * plural + feminine]
    if not plural and noun[:1] in VOWELS:
        return _BEFORE_VOWEL.get(form, form)
    return form


def determiner_form(determiner: Determiner, feminine: bool, following: str) -> str:
    form = determiner.french[feminine]
    return _BEFORE_VOWEL.get(form, form) if following[0] in VOWELS else form


def fuse(first: str, second: str) -> str | None:
    """Return the one word that two neighbours are written as, or None if they stay apart."""
    if first == "l'":
        return first + second
    if first in _ELISIONS and second[0] in VOWELS:
        return _ELISIONS[first] + second
    return _FUSIONS.get((first, second))
