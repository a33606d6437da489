"""A graph in memory, as it was read."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from regard.errors import RegardError, warn

# A value for each node: numbers, with NaN where one is missing; or categories, with "".
Column = NDArray[np.floating] | list[str]


@dataclass(frozen=True)
class Nodes:
    """Each list has an entry for each node, which is "" where nothing is known."""

    ids: list[str]
    features: dict[str, Column]
    labels: list[str]
    parts: list[str] | None = None  # Of each node, if the files give a split.
    titles: list[str] | None = None  # What to call the nodes, besides their ids.
    columns: dict[str, str] = field(default_factory=dict)  # The name of each role's column.
    lists_zeros: bool = True  # False if a feature that the files never mention is 0 everywhere.
    dropped: dict[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()  # Sentences on how the files were understood.


@dataclass(frozen=True)
class Graph:
    name: str
    nodes: Nodes
    # [2, edge]: sources, then targets. None is a loop or a repeat, and unless the graph is
    # directed, none is another's reverse.
    edges: NDArray[np.int64]
    directed: bool
    dropped: dict[str, int] = field(default_factory=dict)  # Of nodes and of edges.
    notes: Sequence[str] = ()
    generated: bool = False
    columns: dict[str, str] = field(default_factory=dict)  # As those of `Nodes`, with the ends.


def link(
    name: str,
    nodes: Nodes,
    ends: Sequence[tuple[str, str]],
    directed: bool,
    notes: Iterable[str] = (),
    generated: bool = False,
) -> Graph:
    """The graph whose edges join these pairs of ids, in an order that is not the file's."""
    index = {node: number for number, node in enumerate(nodes.ids)}
    pairs = np.array([index.get(end, -1) for pair in ends for end in pair], np.int64).reshape(-1, 2)
    known = pairs.min(1, initial=0) >= 0
    strangers = [pair for pair, found in zip(ends, known, strict=True) if not found and all(pair)]
    _check_strangers(name, nodes, strangers, len(ends))

    pairs = pairs[known]
    joining = pairs[pairs[:, 0] != pairs[:, 1]]
    place = np.array([len(index), 1])
    arrows = np.unique(joining @ place)
    kept = arrows if directed else np.unique(np.sort(joining, axis=1) @ place)
    dropped = Counter(nodes.dropped) + Counter(
        {
            "edge with a blank end": len(ends) - len(pairs) - len(strangers),
            "edge to an unknown node": len(strangers),
            "self-loop": len(pairs) - len(joining),
            "repeated edge": len(joining) - len(arrows),
            "reverse of another edge": len(arrows) - len(kept),
        }
    )
    edges = np.stack(np.divmod(kept, len(index)))
    return Graph(name, nodes, edges, directed, dict(dropped), [*nodes.notes, *notes], generated)


def _check_strangers(
    name: str, nodes: Nodes, strangers: Sequence[tuple[str, str]], total: int
) -> None:
    if not strangers:
        return
    stranger = next(end for end in strangers[0] if end not in nodes.ids)
    cause = (
        f"In {name}, {len(strangers):,} of {total:,} edges have an end that is not a node, such as "
        f"{stranger[:40]!r}"
    )
    if len(strangers) > 0.9 * total:
        raise RegardError(
            f"{cause}; the nodes' ids look like {nodes.ids[0][:40]!r}. Name the right columns, as "
            "in --columns id=name,source=from,target=to."
        )
    warn(f"{cause}. They are left out.")
