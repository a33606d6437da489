"""The words, each with its one translation.

No French word here begins with an h aspiré, so spelling alone decides elision; likewise
spelling alone decides between "a" and "an".
"""

from dataclasses import dataclass
from enum import Flag, auto


class Kind(Flag):
    """What a noun names, which decides the verbs and adjectives that suit it."""

    ADULT = auto()
    CHILD = auto()
    KIN = auto()
    PET = auto()
    WILD = auto()
    FOOD = auto()
    TEXT = auto()
    CLOTHING = auto()
    CONTAINER = auto()
    VEHICLE = auto()
    FURNITURE = auto()
    HOME = auto()
    ROOM = auto()
    VENUE = auto()
    OUTDOORS = auto()
    LANDMARK = auto()

    GROWN = ADULT | KIN
    PERSON = GROWN | CHILD
    ANIMAL = PET | WILD
    ANIMATE = PERSON | ANIMAL
    PORTABLE = FOOD | TEXT | CLOTHING | CONTAINER
    GOODS = CLOTHING | CONTAINER | VEHICLE | FURNITURE
    BUILDING = HOME | VENUE
    # Not people in general: "ma femme" is my wife and "la fille du roi" the king's daughter.
    OWNED = KIN | PET | PORTABLE | GOODS | HOME | ROOM


@dataclass(frozen=True, slots=True, eq=False)
class Word:
    """A word that does not inflect. Its French may be several words."""

    english: str
    french: str


@dataclass(frozen=True, slots=True, eq=False)
class Noun:
    english: tuple[str, ...]  # The singular, then the plural if the grammar uses it.
    french: tuple[str, ...]
    feminine: bool
    kind: Kind


@dataclass(frozen=True, slots=True, eq=False)
class Adjective:
    english: str
    french: tuple[str, ...]  # Masculine and feminine singular, then the same in the plural.
    kinds: Kind
    precedes: bool
    gradable: bool


@dataclass(frozen=True, slots=True, eq=False)
class Verb:
    english: tuple[str, ...]  # The third person of the present tense: singular, plural.
    french: tuple[str, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Determiner:
    english: str
    french: tuple[str, str]  # Masculine, feminine.
    plural: bool = False


def _nouns(kind: Kind, *entries: str) -> dict[str, Noun]:
    """Read entries of the form "singular/plural gender singulier/pluriel"."""
    nouns = (
        Noun(tuple(english.split("/")), tuple(french.split("/")), gender == "f", kind)
        for english, gender, french in map(str.split, entries)
    )
    return {noun.english[0]: noun for noun in nouns}


def _adjective(
    entry: str, kinds: Kind, *, precedes: bool = False, gradable: bool = True
) -> Adjective:
    """Read an entry of the form "english masculin féminin"."""
    english, masculine, feminine = entry.split()
    ending = "" if masculine.endswith(("s", "x")) else "x" if masculine.endswith("eau") else "s"
    forms = (masculine, feminine, masculine + ending, feminine + "s")
    return Adjective(english, forms, kinds, precedes, gradable)


def _verbs(*entries: str) -> dict[str, Verb]:
    """Read entries of the form "singular/plural singulier/pluriel"."""
    verbs = (
        Verb(tuple(english.split("/")), tuple(french.split("/")))
        for english, french in map(str.split, entries)
    )
    return {verb.english[1]: verb for verb in verbs}


NOUNS = {
    **_nouns(
        Kind.ADULT,
        "man/men m homme/hommes",
        "woman/women f femme/femmes",
        "king/kings m roi/rois",
        "queen/queens f reine/reines",
        "doctor/doctors m médecin/médecins",
        "nurse/nurses f infirmière/infirmières",
        "farmer/farmers m fermier/fermiers",
        "actress/actresses f actrice/actrices",
        "writer/writers m écrivain/écrivains",
        "soldier/soldiers m soldat/soldats",
        "waitress/waitresses f serveuse/serveuses",
        "student/students m étudiant/étudiants",
    ),
    **_nouns(
        Kind.CHILD,
        "boy/boys m garçon/garçons",
        "girl/girls f fille/filles",
        "child/children m enfant/enfants",
    ),
    **_nouns(
        Kind.KIN,
        "mother f mère",
        "father m père",
        "sister/sisters f sœur/sœurs",
        "brother/brothers m frère/frères",
        "aunt/aunts f tante/tantes",
        "uncle/uncles m oncle/oncles",
        "friend/friends m ami/amis",
    ),
    **_nouns(
        Kind.PET,
        "dog/dogs m chien/chiens",
        "cat/cats m chat/chats",
        "horse/horses m cheval/chevaux",
        "goat/goats f chèvre/chèvres",
    ),
    **_nouns(
        Kind.WILD,
        "wolf/wolves m loup/loups",
        "bear/bears m ours/ours",
        "mouse/mice f souris/souris",
    ),
    **_nouns(
        Kind.FOOD,
        "apple/apples f pomme/pommes",
        "orange/oranges f orange/oranges",
        "carrot/carrots f carotte/carottes",
        "cake/cakes m gâteau/gâteaux",
        "egg/eggs m œuf/œufs",
    ),
    **_nouns(
        Kind.TEXT,
        "book/books m livre/livres",
        "letter/letters f lettre/lettres",
        "poem/poems m poème/poèmes",
        "article/articles m article/articles",
    ),
    **_nouns(
        Kind.CLOTHING,
        "coat/coats m manteau/manteaux",
        "shirt/shirts f chemise/chemises",
        "scarf/scarves f écharpe/écharpes",
    ),
    **_nouns(
        Kind.CONTAINER,
        "box/boxes f boîte/boîtes",
        "bag/bags m sac/sacs",
        "suitcase/suitcases f valise/valises",
    ),
    **_nouns(Kind.VEHICLE, "car/cars f voiture/voitures", "truck/trucks m camion/camions"),
    **_nouns(
        Kind.FURNITURE,
        "table/tables f table/tables",
        "bed/beds m lit/lits",
        "shelf/shelves f étagère/étagères",
    ),
    **_nouns(Kind.HOME, "house/houses f maison/maisons", "castle/castles m château/châteaux"),
    **_nouns(Kind.ROOM, "kitchen f cuisine", "bedroom f chambre", "office m bureau"),
    **_nouns(
        Kind.VENUE,
        "school f école",
        "hotel m hôtel",
        "hospital m hôpital",
        "market m marché",
        "station f gare",
        "museum m musée",
    ),
    **_nouns(
        Kind.OUTDOORS,
        "garden m jardin",
        "forest f forêt",
        "park m parc",
        "village m village",
        "valley f vallée",
    ),
    **_nouns(Kind.LANDMARK, "bridge m pont", "tower f tour", "church f église"),
}

HE = Noun(("he",), ("il",), feminine=False, kind=Kind.ADULT)
SHE = Noun(("she",), ("elle",), feminine=True, kind=Kind.ADULT)

_MADE = Kind.GOODS | Kind.BUILDING
_PLACE = Kind.BUILDING | Kind.ROOM | Kind.OUTDOORS | Kind.LANDMARK
_OBJECT = Kind.PORTABLE | Kind.GOODS

# The kinds also keep out pairs that French reads as idioms: "petit ami", "grand homme",
# "vieille fille", "belle mère", "bonne femme".
ADJECTIVES = {
    adjective.english: adjective
    for adjective in (
        _adjective("small petit petite", Kind.ANIMAL | _OBJECT | _PLACE, precedes=True),
        _adjective("large grand grande", _MADE | _PLACE, precedes=True),
        _adjective("big gros grosse", Kind.ANIMAL | Kind.FOOD | Kind.CONTAINER, precedes=True),
        _adjective("young jeune jeune", Kind.ANIMATE, precedes=True),
        _adjective(
            "old vieux vieille", Kind.GROWN | Kind.ANIMAL | _MADE | Kind.LANDMARK, precedes=True
        ),
        _adjective("new nouveau nouvelle", Kind.ADULT | Kind.TEXT | _MADE, precedes=True),
        _adjective(
            "beautiful beau belle", Kind.CHILD | Kind.ANIMAL | _OBJECT | _PLACE, precedes=True
        ),
        _adjective("good bon bonne", Kind.FOOD | Kind.TEXT, precedes=True),
        _adjective("bad mauvais mauvaise", Kind.FOOD | Kind.TEXT, precedes=True),
        _adjective("black noir noire", Kind.ANIMAL | Kind.GOODS, gradable=False),
        _adjective("white blanc blanche", Kind.ANIMAL | Kind.GOODS | Kind.HOME, gradable=False),
        _adjective("grey gris grise", Kind.ANIMAL | Kind.GOODS | Kind.LANDMARK, gradable=False),
        _adjective("red rouge rouge", Kind.GOODS, gradable=False),
        _adjective("green vert verte", Kind.GOODS, gradable=False),
        _adjective("empty vide vide", Kind.CONTAINER | Kind.BUILDING | Kind.ROOM, gradable=False),
        _adjective("happy heureux heureuse", Kind.PERSON),
        _adjective("sad triste triste", Kind.PERSON | Kind.TEXT),
        _adjective("tired fatigué fatiguée", Kind.ANIMATE),
        _adjective("sick malade malade", Kind.ANIMATE),
        _adjective("polite poli polie", Kind.PERSON),
        _adjective("curious curieux curieuse", Kind.ANIMATE),
        _adjective("intelligent intelligent intelligente", Kind.ANIMATE),
        _adjective("Italian italien italienne", Kind.GROWN | Kind.VEHICLE, gradable=False),
        _adjective("famous célèbre célèbre", Kind.ADULT | Kind.TEXT | Kind.VENUE | Kind.LANDMARK),
        _adjective("interesting intéressant intéressante", Kind.TEXT),
        _adjective("delicious délicieux délicieuse", Kind.FOOD, gradable=False),
        _adjective("fresh frais fraîche", Kind.FOOD),
        _adjective("heavy lourd lourde", Kind.CONTAINER | Kind.FURNITURE),
        _adjective("dirty sale sale", Kind.GOODS | Kind.ROOM),
        _adjective("modern moderne moderne", Kind.BUILDING | Kind.ROOM | Kind.LANDMARK),
        _adjective("quiet tranquille tranquille", Kind.OUTDOORS | Kind.HOME | Kind.ROOM),
        _adjective("dark sombre sombre", Kind.OUTDOORS | Kind.ROOM),
        _adjective("magnificent magnifique magnifique", _PLACE, gradable=False),
    )
}

AGES = frozenset(ADJECTIVES[word] for word in ("young", "old", "new"))

VERBS = _verbs(
    "is/are est/sont",
    "sleeps/sleep dort/dorment",
    "sings/sing chante/chantent",
    "dances/dance danse/dansent",
    "works/work travaille/travaillent",
    "plays/play joue/jouent",
    "walks/walk marche/marchent",
    "runs/run court/courent",
    "waits/wait attend/attendent",
    "arrives/arrive arrive/arrivent",
    "lives/live habite/habitent",
    "goes/go va/vont",
    "speaks/speak parle/parlent",
    "belongs/belong appartient/appartiennent",
    "sees/see voit/voient",
    "watches/watch regarde/regardent",
    "follows/follow suit/suivent",
    "helps/help aide/aident",
    "meets/meet rencontre/rencontrent",
    "knows/know connaît/connaissent",
    "loves/love aime/aiment",
    "feeds/feed nourrit/nourrissent",
    "eats/eat mange/mangent",
    "reads/read lit/lisent",
    "writes/write écrit/écrivent",
    "wears/wear porte/portent",
    "opens/open ouvre/ouvrent",
    "drives/drive conduit/conduisent",
    "cleans/clean nettoie/nettoient",
    "buys/buy achète/achètent",
    "sells/sell vend/vendent",
    "finds/find trouve/trouvent",
    "gives/give donne/donnent",
    "shows/show montre/montrent",
    "visits/visit visite/visitent",
    "leaves/leave quitte/quittent",
    "discovers/discover découvre/découvrent",
    "paints/paint peint/peignent",
    "thinks/think pense/pensent",
    "says/say dit/disent",
)
BE = VERBS["are"]

THE = Determiner("the", ("le", "la"))
THIS = Determiner("this", ("ce", "cette"))
A = Determiner("a", ("un", "une"))
MY = Determiner("my", ("mon", "ma"))
HIS = Determiner("his", ("son", "sa"))
HER = Determiner("her", ("son", "sa"))
OUR = Determiner("our", ("notre", "notre"))
THEIR = Determiner("their", ("leur", "leur"))

THE_PLURAL = Determiner("the", ("les", "les"), plural=True)
THESE = Determiner("these", ("ces", "ces"), plural=True)
SOME = Determiner("some", ("des", "des"), plural=True)
TWO = Determiner("two", ("deux", "deux"), plural=True)
THREE = Determiner("three", ("trois", "trois"), plural=True)
MY_PLURAL = Determiner("my", ("mes", "mes"), plural=True)
HIS_PLURAL = Determiner("his", ("ses", "ses"), plural=True)
HER_PLURAL = Determiner("her", ("ses", "ses"), plural=True)
OUR_PLURAL = Determiner("our", ("nos", "nos"), plural=True)
THEIR_PLURAL = Determiner("their", ("leurs", "leurs"), plural=True)

AT = Word("at", "à")
BEHIND = Word("behind", "derrière")
FOR = Word("for", "pour")
IN = Word("in", "dans")
NEAR = Word("near", "près de")
OF = Word("of", "de")
ON = Word("on", "sur")
TO = Word("to", "à")
UNDER = Word("under", "sous")
WITH = Word("with", "avec")

NOT = Word("not", "pas")
NEVER = Word("never", "jamais")
VERY = Word("very", "très")
OFTEN = Word("often", "souvent")
FREQUENCY = (OFTEN, Word("sometimes", "parfois"), Word("rarely", "rarement"), NEVER)
SLOWLY = Word("slowly", "lentement")
QUICKLY = Word("quickly", "vite")
WELL = Word("well", "bien")
MANNER = (SLOWLY, QUICKLY, WELL)

AND = Word("and", "et")
BUT = Word("but", "mais")
BECAUSE = Word("because", "parce que")
IF = Word("if", "si")
WHEN = Word("when", "quand")
WHILE = Word("while", "tandis que")
