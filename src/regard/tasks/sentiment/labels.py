"""The labels of a data set, and which of a model's outputs each one is."""

from collections import Counter
from collections.abc import Iterable, Sequence

from regard.data.labelled import label_key
from regard.data.tables.numerals import parse_number
from regard.errors import RegardError, warn

_LIKED = {
    **dict.fromkeys(("0", "-1", "neg", "negative", "bad", "no", "false"), False),
    **dict.fromkeys(("1", "pos", "positive", "good", "yes", "true"), True),
}
_LISTED = 8


def distinct_labels(labels: Iterable[str]) -> list[str]:
    """Each in its commonest spelling. Numbers come first, by value, and then words."""
    spelt: dict[str, str] = {}
    for label, _ in sorted(Counter(labels).items(), key=lambda item: (-item[1], item[0])):
        spelt.setdefault(key := label_key(label), key if key.lstrip("-").isdecimal() else label)
    values = {key: parse_number(key) for key in spelt}
    return [spelt[k] for k in sorted(spelt, key=lambda k: (values[k] is None, values[k] or 0, k))]


def match_labels(given: Sequence[str], own: Sequence[str], numbered: bool) -> list[int] | None:
    """The index in a model's `own` labels of each of the data's, or None if that is not clear.

    They match by name; or as two usual words for liking and disliking; or, if the model's labels
    are `numbered`, as a published model's are, by number.
    """
    keys, known = [label_key(label) for label in given], [label_key(label) for label in own]
    if set(keys) <= set(known):
        return [known.index(key) for key in keys]
    if keys == ["-1"]:  # How GLUE and others mark a test set whose labels are withheld.
        return None
    readings = set()
    liked = [_LIKED.get(key) for key in known]
    if len(own) == 2 and set(liked) == {False, True} and all(key in _LIKED for key in keys):
        readings.add(tuple(liked.index(_LIKED[key]) for key in keys))
    if numbered and set(keys) <= set(map(str, range(len(own)))):
        readings.add(tuple(map(int, keys)))
    found = list(readings.pop()) if len(readings) == 1 else []
    return found if len(set(found)) == len(given) else None


def outputs_for(given: Sequence[str], own: Sequence[str], numbered: bool, name: str) -> list[int]:
    """The same for a model that is to be scored. Any match that is not by name gets a notice."""
    if not own:
        raise RegardError(
            f"{name} gives no labels, so it cannot be scored on them. Teach it yours with "
            f"`regard train --from {name} --data ...`."
        )
    if (found := match_labels(given, own, numbered)) is None:
        raise RegardError(
            f"The data have the labels {listed(given)}, and {name} gives {listed(own)}. Write the "
            "model's labels in the data, or teach it yours with `regard train --from`."
        )
    if any(label_key(label) != label_key(own[n]) for label, n in zip(given, found, strict=True)):
        pairs = [f"{label} as {own[n]}" for label, n in zip(given, found, strict=True)]
        warn(f"The data's labels are not named as those of {name}. It reads {listed(pairs)}.")
    return found


def listed(labels: Sequence[str]) -> str:
    more = f" and {len(labels) - _LISTED:,} more" if len(labels) > _LISTED else ""
    return ", ".join(label[:40] for label in labels[:_LISTED]) + more
