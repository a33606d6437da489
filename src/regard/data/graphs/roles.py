"""What the columns of node and edge tables are called, and what --columns says of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from regard.data.tables.sheet import Sheet
from regard.errors import RegardError, unknown

# In each, an earlier name is preferred to a later one.
IDS = ("id", "node id", "node", "vertex id", "vertex", "paper id", "user id", "key", "name")
LABELS = ("label", "class", "target", "y", "labels", "class label", "node label")
GROUPS = ("category", "subject", "topic", "group", "community", "club", "modularity class", "type")
SPLITS = ("split", "set", "subset", "partition", "part", "fold")
TITLES = ("label", "name", "title")
ENDS = (
    *(("source", "target"), ("source", "destination"), ("from", "to"), ("start", "end")),
    *(("src", "dst"), ("src", "dest"), ("src", "tgt"), ("src", "trg"), ("citing", "cited")),
    *(("source id", "target id"), ("src id", "dst id"), ("from id", "to id")),
    *(("source node", "target node"), ("from node", "to node"), ("from node id", "to node id")),
    *(("node 1", "node 2"), ("id 1", "id 2"), ("vertex 1", "vertex 2"), ("u", "v")),
)
_BY_POSITION = {1: ("label",), 2: ("id", "label"), 4: ("id", "label", "source", "target")}


@dataclass(frozen=True)
class Roles:
    """The columns that a user named. The others are found."""

    id: str | None = None
    label: str | None = None
    split: str | None = None
    source: str | None = None
    target: str | None = None
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    # The columns that a model was trained with, by role. They serve where a table has them.
    earlier: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, columns: str | None, earlier: Mapping[str, str] | None = None) -> Self:
        """From `LABEL`, `ID,LABEL` or `ID,LABEL,SOURCE,TARGET`, and any `role=column`."""
        words = [word.strip() for word in columns.split(",")] if columns else []
        bare = [word for word in words if "=" not in word]
        given = list(zip(_BY_POSITION.get(len(bare), ()), bare, strict=False))
        given += [
            (r.strip(), c.strip()) for r, sign, c in (w.partition("=") for w in words) if sign
        ]
        named: dict[str, Any] = dict(given)
        if len(named) != len(words) or not all(named.values()):
            raise RegardError(
                f"--columns {columns} does not give each column one role. Write LABEL, ID,LABEL or "
                "ID,LABEL,SOURCE,TARGET; or name the roles, as in id=paper,label=topic,ignore=a+b."
            )
        roles = [each.name for each in fields(cls) if each.name != "earlier"]
        for role in named:
            if role not in roles:
                raise unknown("role in --columns:", role, roles)
            if role in ("features", "ignore"):
                named[role] = tuple(named[role].split("+"))
        return cls(**named, earlier=earlier or {})

    def recalled(self, sheet: Sheet, *roles: str) -> Self:
        """With the earlier columns for those of `roles` that are open, if `sheet` has them all."""
        names = {role: self.earlier.get(role, "") for role in roles if not getattr(self, role)}
        found = {role: column_called(sheet, name) for role, name in names.items()}
        numbers: dict[str, Any] = {role: str(i + 1) for role, i in found.items() if i is not None}
        return replace(self, **numbers) if len(numbers) == len(names) else self

    @property
    def node_names(self) -> list[str]:
        """The words by which to know a node table's header."""
        named = (self.id, self.label, self.split, *self.features, *self.ignore)
        return [*_words(named), *self.earlier.values(), *IDS, *LABELS, *GROUPS, *SPLITS]

    @property
    def edge_names(self) -> list[str]:
        named = (self.source, self.target, self.earlier.get("source"), self.earlier.get("target"))
        return [*_words(named), *(end for pair in ENDS for end in pair)]


def column_called(sheet: Sheet, name: str) -> int | None:
    """By the name that `Sheet.name` gives, which a table without a header has too."""
    names = sheet.header if sheet.header and all(sheet.header) else None
    names = names or [sheet.name(i) for i in range(sheet.width)]
    return names.index(name) if name in names else sheet.find([name])


def _words(named: tuple[str | None, ...]) -> list[str]:
    return [name for name in named if name and not name.isdecimal()]
