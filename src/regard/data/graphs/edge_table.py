"""A table with a row for each edge."""

from collections import Counter
from dataclasses import replace

from regard.data.graphs.graph import Graph, Nodes, link
from regard.data.graphs.node_table import as_name
from regard.data.graphs.roles import ENDS, Roles
from regard.data.tables.numerals import is_number
from regard.data.tables.sheet import Sheet
from regard.errors import RegardError, warn


def named_ends(sheet: Sheet) -> tuple[int, int] | None:
    """The columns of the sources and the targets, if the header has a usual pair of names."""
    for names in ENDS:
        source, target = (sheet.find([name]) for name in names)
        if source is not None and target is not None:
            return source, target
    return None


def read_edges(name: str, nodes: Nodes, sheet: Sheet, roles: Roles, directed: bool) -> Graph:
    ids, first = set(nodes.ids), sheet.rows[0].cells
    # Over ids that are text, a header may stand out only by naming no node.
    if not sheet.header and not any(as_name(cell) in ids or is_number(cell) for cell in first):
        sheet = replace(sheet, header=first, rows=sheet.rows[1:] or sheet.rows)
    source, target = _ends(sheet, roles.recalled(sheet, "source", "target"), ids)
    rows = [row.cells for row in sheet.rows]
    header = sheet.header
    if header and not named_ends(sheet) and {header[source], header[target]} <= ids:
        rows.append(header)  # An edge between two rare names can look like a header.
    ends = [(as_name(row[source]), as_name(row[target])) for row in rows]

    used = {"source": sheet.name(source), "target": sheet.name(target)}
    notes = [
        f"Edges are from {sheet.place}, with source={used['source']}, target={used['target']}."
    ]
    if unread := [sheet.name(i) for i in sheet.columns if i not in (source, target)]:
        notes.append(
            f"Edges have no weights or features, so these are unread: {', '.join(unread)}."
        )
    kind = sheet.find(["type"])
    if not directed and kind is not None and {c.lower() for c in sheet.cells(kind)} == {"directed"}:
        warn(f"{sheet.place} calls its edges directed. Without --directed, they join both ways.")
    graph = link(name, nodes, ends, directed, notes)
    dropped = Counter(graph.dropped) + Counter(sheet.dropped)
    return replace(graph, dropped=dict(dropped), columns=nodes.columns | used)


def _ends(sheet: Sheet, roles: Roles, ids: set[str]) -> tuple[int, int]:
    if roles.source and roles.target:
        ends = sheet.column(roles.source), sheet.column(roles.target)
        if ends[0] != ends[1]:
            return ends
    if roles.source or roles.target:
        raise RegardError("An edge has two ends. Give --columns both, as in source=from,target=to.")
    if found := named_ends(sheet):
        return found
    columns = sheet.columns
    # A bare list of edges starts with their ends, and its weights may well look like ids.
    if sheet.header and len(columns) > 2:
        columns = [i for i in columns if _holds_ids(sheet.cells(i), ids)]
    if len(columns) == 2 or (len(columns) == 3 and not sheet.header):
        return columns[0], columns[1]
    example = "source=from,target=to" if sheet.header else "source=1,target=2"
    raise RegardError(
        f"Cannot tell which two columns of {sheet.place} are the ends of an edge: {sheet.outline}. "
        f"Name them, as in --columns {example}."
    )


def _holds_ids(cells: list[str], ids: set[str]) -> bool:
    values = set(map(as_name, cells))
    return len(values) > 1 and 2 * len(values & ids) > len(values)
