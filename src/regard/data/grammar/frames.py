"""Which words go together: what each verb takes, and what may be said of each noun."""

from dataclasses import dataclass
from functools import cache

from regard.data.grammar import lexicon as lex
from regard.data.grammar.lexicon import Adjective, Determiner, Kind, Noun, Verb, Word


@dataclass(frozen=True, slots=True, eq=False)
class Slot:
    """The noun phrases that may fill one place in a sentence."""

    nouns: tuple[Noun, ...]
    singular: bool
    definite: bool


def slot(kinds: Kind, *, singular: bool = False, definite: bool = False) -> Slot:
    nouns = tuple(noun for noun in lex.NOUNS.values() if noun.kind in kinds)
    return Slot(nouns, singular, definite)


Complement = tuple[Word, Slot]  # A preposition and its object.


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """One way to use a verb."""

    verb: Verb
    subject: Slot
    object: Slot | None
    complements: tuple[Complement, ...]
    needs_complement: bool
    adverbs: tuple[Word, ...]


def _frame(
    verb: str,
    subject: Kind,
    object: Kind | None,
    *complements: Complement,
    needs_complement: bool = False,
    manner: tuple[Word, ...] = (),
    stative: bool = False,
) -> Frame:
    # A state has no frequency ("often knows") and wants a definite object ("n'aime pas de chat").
    return Frame(
        lex.VERBS[verb],
        slot(subject),
        slot(object, definite=stative) if object else None,
        complements,
        needs_complement,
        () if stative else lex.FREQUENCY + manner,
    )


# French says "à l'hôtel" but "dans un hôtel", "dans cet hôtel", so a venue here takes "the".
_VENUE = slot(Kind.VENUE, singular=True, definite=True)
_AT = (lex.AT, _VENUE)
_INDOORS = (lex.IN, slot(Kind.ROOM | Kind.HOME, singular=True))
_OUTDOORS = (lex.IN, slot(Kind.OUTDOORS, singular=True))
_NEAR = (lex.NEAR, slot(Kind.LANDMARK | Kind.BUILDING, singular=True))
_BEHIND = (lex.BEHIND, slot(Kind.LANDMARK | Kind.BUILDING, singular=True))
_ON = (lex.ON, slot(Kind.FURNITURE, singular=True))
_UNDER = (lex.UNDER, slot(Kind.FURNITURE, singular=True))
_WITH = (lex.WITH, slot(Kind.PERSON))
_FOR = (lex.FOR, slot(Kind.PERSON))
_TO = (lex.TO, slot(Kind.PERSON))
_OUTSIDE = (_OUTDOORS, _NEAR, _BEHIND)
_ANYWHERE = (_AT, _INDOORS, *_OUTSIDE)

_PACE = (lex.SLOWLY, lex.QUICKLY)
_WARES = Kind.PORTABLE | Kind.GOODS
_SIGHTS = Kind.BUILDING | Kind.OUTDOORS | Kind.LANDMARK

# Only verbs without an object take an adverb of manner, which English then puts after the verb.
# Allowed before a verb too, it would make "who walks slowly opens the box" ambiguous.
FRAMES = (
    _frame("sleep", Kind.PERSON, None, _INDOORS, _OUTDOORS, manner=(lex.WELL,)),
    _frame("sleep", Kind.ANIMAL, None, *_OUTSIDE),
    _frame("sing", Kind.PERSON, None, *_ANYWHERE, _WITH, _FOR, manner=(lex.WELL,)),
    _frame("dance", Kind.PERSON, None, _INDOORS, _OUTDOORS, _WITH, manner=lex.MANNER),
    _frame("work", Kind.GROWN, None, _AT, _INDOORS, _WITH, _FOR, manner=lex.MANNER),
    _frame("play", Kind.CHILD | Kind.PET, None, *_OUTSIDE, _WITH),
    _frame("walk", Kind.ANIMATE, None, *_OUTSIDE, manner=_PACE),
    _frame("run", Kind.ANIMATE, None, *_OUTSIDE, manner=_PACE),
    _frame("wait", Kind.PERSON, None, *_ANYWHERE),
    _frame("arrive", Kind.PERSON, None, _AT, _WITH),
    _frame("speak", Kind.PERSON, None, _TO, _WITH, manner=_PACE),
    _frame("go", Kind.PERSON, None, (lex.TO, _VENUE), needs_complement=True),
    _frame(
        "live",
        Kind.PERSON,
        None,
        (lex.IN, slot(Kind.HOME, singular=True)),
        _NEAR,
        _WITH,
        needs_complement=True,
        stative=True,
    ),
    _frame("belong", Kind.PET | _WARES | Kind.HOME, None, _TO, needs_complement=True, stative=True),
    _frame("are", Kind.PORTABLE, None, _ON, _UNDER, _INDOORS, needs_complement=True, stative=True),
    _frame("are", Kind.FURNITURE, None, _INDOORS, needs_complement=True, stative=True),
    _frame(
        "are", Kind.VEHICLE | _SIGHTS, None, _NEAR, _BEHIND, needs_complement=True, stative=True
    ),
    _frame("see", Kind.ANIMATE, Kind.ANIMATE | Kind.VEHICLE, *_OUTSIDE),
    _frame("watch", Kind.ANIMATE, Kind.ANIMAL | Kind.CHILD, *_OUTSIDE),
    _frame("follow", Kind.ANIMATE, Kind.ANIMATE, _OUTDOORS),
    _frame("help", Kind.PERSON, Kind.PERSON, _AT, _INDOORS),
    _frame("meet", Kind.PERSON, Kind.PERSON, _AT, _OUTDOORS, _NEAR),
    _frame("know", Kind.PERSON, Kind.PERSON | _SIGHTS, stative=True),
    _frame("love", Kind.PERSON, Kind.PERSON | Kind.PET | Kind.TEXT | _SIGHTS, stative=True),
    _frame("feed", Kind.PERSON, Kind.ANIMAL, *_OUTSIDE),
    _frame("eat", Kind.PERSON, Kind.FOOD, *_ANYWHERE, _WITH),
    _frame("eat", Kind.ANIMAL, Kind.FOOD, *_OUTSIDE),
    _frame("read", Kind.PERSON, Kind.TEXT, _INDOORS, _OUTDOORS, _TO),
    _frame("write", Kind.PERSON, Kind.TEXT, _INDOORS, _FOR),
    _frame("wear", Kind.PERSON, Kind.CLOTHING, _AT, _INDOORS),
    _frame("open", Kind.PERSON, Kind.CONTAINER, _INDOORS, _FOR),
    _frame("drive", Kind.GROWN, Kind.VEHICLE, _OUTDOORS, _NEAR),
    _frame("clean", Kind.PERSON, Kind.GOODS | Kind.ROOM | Kind.HOME, _FOR),
    _frame("buy", Kind.GROWN, _WARES | Kind.PET | Kind.HOME, _FOR),
    _frame("sell", Kind.GROWN, _WARES | Kind.PET | Kind.HOME, _TO),
    _frame("find", Kind.PERSON, Kind.PORTABLE, _ON, _UNDER, _INDOORS),
    _frame("give", Kind.PERSON, Kind.PORTABLE, _TO, needs_complement=True),
    _frame("show", Kind.PERSON, _WARES | Kind.ROOM | Kind.HOME, _TO, needs_complement=True),
    _frame("visit", Kind.PERSON, _SIGHTS, _WITH),
    _frame("leave", Kind.PERSON, Kind.BUILDING | Kind.ROOM | Kind.OUTDOORS, _WITH),
    _frame("discover", Kind.PERSON, _SIGHTS, _WITH),
    _frame("paint", Kind.PERSON, Kind.FURNITURE | Kind.ROOM | Kind.HOME | Kind.LANDMARK, _FOR),
)

# Never negated, since "ne pense pas que" would call for the subjunctive.
REPORTING_VERBS = (lex.VERBS["think"], lex.VERBS["say"])

STATES = frozenset(frame.verb for frame in FRAMES if not frame.adverbs) | {*REPORTING_VERBS}

# One noun takes at most one adjective from each row: no "bad delicious cake".
_RIVALS = (
    {"small", "large", "big"},
    {"young", "old", "new", "modern"},
    {"black", "white", "grey", "red", "green"},
    {"good", "bad", "beautiful", "delicious", "interesting", "magnificent"},
    {"happy", "sad"},
)

ANIMATE = slot(Kind.ANIMATE)
PERSON = slot(Kind.PERSON)
OWNER = slot(Kind.PERSON, definite=True)
THING = slot(_WARES | _SIGHTS, definite=True)
ANYTHING = slot(~Kind(0), definite=True)

# The fewest English words in a noun phrase ("the cat") and a prepositional one ("on the bed").
SHORTEST_NOUN_PHRASE = 2
SHORTEST_COMPLEMENT = 3


@dataclass(frozen=True, slots=True, eq=False)
class Usage:
    """What may be said of one noun."""

    before: tuple[Adjective, ...]
    after: tuple[Adjective, ...]
    attributes: tuple[Adjective, ...]
    animate: bool
    owned: bool
    kin: bool


@cache
def usage(noun: Noun) -> Usage:
    adjectives = [a for a in lex.ADJECTIVES.values() if noun.kind in a.kinds]
    return Usage(
        before=tuple(a for a in adjectives if a.precedes),
        after=tuple(a for a in adjectives if not a.precedes),
        # After "est", "new" is "neuf" or "nouveau" according to what is meant.
        attributes=tuple(a for a in adjectives if a.english != "new"),
        animate=noun.kind in Kind.ANIMATE,
        owned=noun.kind in Kind.OWNED,
        kin=noun.kind is Kind.KIN,
    )


@cache
def compatible(options: tuple[Adjective, ...], *taken: Adjective | None) -> tuple[Adjective, ...]:
    """Keep the adjectives that neither repeat nor contradict those `taken`, if there are any."""
    words = {adjective.english for adjective in taken if adjective}
    excluded = words.union(*(row for row in _RIVALS if row & words))
    return tuple(a for a in options if a.english not in excluded) or options


@cache
def determiners(noun: Noun, plural: bool, definite: bool, has_tail: bool) -> tuple[Determiner, ...]:
    """List the determiners that suit a noun, the commoner ones several times."""
    possessive: tuple[Determiner, ...]
    indefinite: tuple[Determiner, ...]
    if plural:
        the, this = lex.THE_PLURAL, lex.THESE
        possessive = lex.MY_PLURAL, lex.HIS_PLURAL, lex.HER_PLURAL, lex.OUR_PLURAL, lex.THEIR_PLURAL
        indefinite = lex.SOME, lex.SOME, lex.TWO, lex.THREE
    else:
        the, this = lex.THE, lex.THIS
        possessive = lex.MY, lex.HIS, lex.HER, lex.OUR, lex.THEIR
        indefinite = (lex.A,) * 4
    if definite and noun.kind is Kind.VENUE:
        return (the,)
    if definite:
        indefinite = ()
    if has_tail:
        return (the,) if noun.kind is Kind.KIN else (the,) * 8 + indefinite
    if noun.kind is Kind.KIN:
        return possessive
    return (the,) * 6 + (this,) * 2 + indefinite + (possessive if noun.kind in Kind.OWNED else ())


@cache
def frames_with_subject(noun: Noun, size: int) -> tuple[Frame, ...]:
    """List the frames that can say something of `noun` in exactly `size` English words."""
    return tuple(
        frame
        for frame in FRAMES
        if any(other.kind is noun.kind for other in frame.subject.nouns)
        and _fits(frame, size, frame.object is not None)
    )


@cache
def frames_with_object(noun: Noun, size: int) -> tuple[Frame, ...]:
    """List the frames that take `noun` as object and fill `size` English words without it."""
    return tuple(
        frame
        for frame in FRAMES
        if frame.object and noun in frame.object.nouns and _fits(frame, size, has_object=False)
    )


def _fits(frame: Frame, size: int, has_object: bool) -> bool:
    spare = size - 1
    if has_object or frame.needs_complement:
        least = has_object * SHORTEST_NOUN_PHRASE + frame.needs_complement * SHORTEST_COMPLEMENT
        return spare >= least
    if spare >= SHORTEST_COMPLEMENT:
        return bool(frame.complements)
    return spare != 1 or bool(frame.adverbs)  # Two spare words are "does not".
