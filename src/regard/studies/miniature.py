"""The length that a part needs to show what it does."""

from regard.core.parts import Part, Pattern, Storage


def extent(part: Part) -> int:
    """The longest sequence in which the part has yet to prune, drop or round all that it would."""
    lengths = [part.covers()]
    if isinstance(part, Pattern):
        horizon = part.horizon()
        lengths += [part.prefix(), None if horizon is None else horizon + part.pinned()]
    if isinstance(part, Storage):
        lengths.append(part.exact_for())
    return max(length or 0 for length in lengths)
