"""Generated restaurant reviews, whose label depends on how their words are arranged.

A clause praises or blames one thing. A denial turns it round, and may stand far from the adjective:
"I would not say that the soup was good". Of two clauses, the one after "but" decides, or the one
without "although". So the same words, in another order, make a review of the other label.
"""

import random

from regard.data.corpus import Pair
from regard.data.labelled import Labelled

ABOUT = (
    "In each generated review, a denial (“I would not say that the soup was good”) turns a "
    "clause round, and of two clauses the one after “but”, or without “although”, decides. A model "
    "must therefore relate words that stand apart, which counting them cannot do."
)

_THINGS = ("soup", "bread", "fish", "pasta", "salad", "coffee", "wine", "curry", "steak", "dessert")
_ADJECTIVES = {
    True: ("good", "great", "lovely", "fresh", "delicious", "excellent", "tasty", "superb"),
    False: ("bad", "awful", "bland", "stale", "terrible", "dreadful", "poor", "dull"),
}
_DEGREES = ("", "", "very", "really", "quite")
_PLACES = ("", "", "", "on sunday", "at lunch", "that we ordered", "from the set menu")
# The same words begin a clause that is denied and one that is not, but for the denial.
_OPENINGS = {
    False: ("", "", "", "i think that", "i would say that", "everyone said that"),
    True: ("i do not think that", "i would not say that", "nobody said that"),
}
_JOINS = ("{other}, but {main}", "{other}, yet {main}")
_CONCESSIONS = ("although {other}, {main}", "{main}, although {other}")
_DENIED, _CONTRASTED = 0.35, 0.7


def generate_reviews(count: int) -> Labelled:
    """So many different reviews, always the same ones, with each label as likely as the other."""
    draw = random.Random(0)
    labels: dict[str, str] = {}
    while len(labels) < count:
        liked = draw.random() < 0.5
        text = _clause(draw, liked)
        if draw.random() < _CONTRASTED:
            layout = draw.choice(_JOINS + _CONCESSIONS)
            text = layout.format(main=text, other=_clause(draw, not liked))
        text = f"{text[0].upper()}{text[1:]}.".replace(" i ", " I ")
        labels[text] = "positive" if liked else "negative"
    return Labelled("generated reviews", [Pair(*row) for row in labels.items()])


def _clause(draw: random.Random, liked: bool) -> str:
    denied = draw.random() < _DENIED
    from_afar = denied and draw.random() < 0.6
    words = [
        draw.choice(_OPENINGS[from_afar]),
        f"the {draw.choice(_THINGS)}",
        draw.choice(_PLACES),
        "was not" if denied and not from_afar else "was",
        draw.choice(_DEGREES),
        draw.choice(_ADJECTIVES[liked != denied]),
    ]
    return " ".join(filter(None, words))
