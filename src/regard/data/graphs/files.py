"""Finds a graph among the files that --data names."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from regard.data.archives import each_file, is_office
from regard.data.graphs import cora
from regard.data.graphs.edge_table import named_ends, read_edges
from regard.data.graphs.graph import Graph
from regard.data.graphs.node_table import id_column, read_nodes
from regard.data.graphs.roles import Roles
from regard.data.sources import File, is_folder, listing, packed_files, short_name
from regard.data.tables.loading import read_sheet
from regard.data.tables.sheet import Sheet
from regard.data.tables.workbooks import sheet_names
from regard.errors import RegardError, warn

_MOST_PACKED = 32
_LONGEST_EDGE = 4096  # Bytes.
_OF_NODES, _OF_EDGES = re.compile("node|vertex|vertices"), re.compile("edge|link|relation")
_READABLE = re.compile(
    r".*\.([ct]sv|txt|jsonl?|parquet|xlsx|zip|content|cites|nodes|edges|edgelist)"
)
_GRAPH_FORMATS = (".graphml", ".gexf", ".gml", ".dot", ".gv")
_ATTRIBUTED = re.compile(rb"^([^\s{\[\"]\S* \S+) \{.*\}\r?$", re.MULTILINE)
_LAYOUTS = (
    "A graph is a table of nodes and a table of edges: give --data twice, or a folder, a zip or a "
    "workbook that holds both, called nodes and edges."
)


@dataclass(frozen=True)
class _Table:
    file: File
    sheet: str | None = None

    @property
    def name(self) -> str:
        """A workbook is called by its sheet, unless that says nothing."""
        sheet = (self.sheet or "").lower()
        return sheet if _OF_NODES.search(sheet) or _OF_EDGES.search(sheet) else self.file.name

    def __str__(self) -> str:
        return self.file.place + (f" (sheet {self.sheet})" if self.sheet else "")

    def read(self, names: Collection[str]) -> Sheet:
        sheet = read_sheet(
            _without_attributes(self.file), sheet=self.sheet, names=names, spaces=True
        )
        return replace(sheet, place=str(self))


def read_graph(
    paths: Sequence[str],
    columns: str | None = None,
    directed: bool = False,
    wanted: Mapping[str, bool] | None = None,
    earlier: Mapping[str, str] | None = None,
    decimal: str | None = None,
) -> Graph:
    """Node and edge tables, or either layout of Cora.

    For a trained model, `wanted` has its features, as in `read_nodes`, and `earlier` its columns.
    """
    name, roles = " and ".join(map(short_name, paths)), Roles.parse(columns, earlier)
    files = _distinct(file for path in paths for file in _files(path))
    if graph := _published(name, files, directed):
        if columns:
            raise RegardError(f"{name} has a fixed layout, with no columns. Leave out --columns.")
        for path in paths:
            if Path(path, "planetoid", cora.PLANETOID[0]).is_file() and not graph.nodes.parts:
                warn(
                    f"Reading the LINQS files in {path}, which have no split. For the standard "
                    f"split, give --data {Path(path, 'planetoid')}."
                )
        return graph
    nodes, edges = _two_tables(name, _tables(files), roles)
    nodes = replace(nodes, decimal=decimal)
    return read_edges(name, read_nodes(nodes, roles, wanted), edges, roles, directed)


def holds_graph(path: str) -> bool:
    """Whether there is more at `path` than one table. A pipe is left unread."""
    return is_folder(path) or (Path(path).is_file() and len(_tables(_files(path))) > 1)


def _files(path: str) -> list[File]:
    packed = packed_files(path)
    readable = [f for f in packed if _READABLE.fullmatch(f.name) or f.place.endswith(".gz")]
    return _distinct(file for each in readable or packed for file in each_file(each, _MOST_PACKED))


def _distinct(files: Iterable[File]) -> list[File]:
    """An archive is often left, or given, beside what was unpacked from it."""
    return list({(file.name, file.data): file for file in files}.values())


def _published(name: str, files: list[File], directed: bool) -> Graph | None:
    by_name = {file.name: file for file in files}
    if all(each in by_name for each in cora.PLANETOID):
        return cora.read_planetoid(name, by_name, directed)
    contents, cites = ([f for f in files if f.name.endswith(end)] for end in (".content", ".cites"))
    if len(contents) == len(cites) == 1:
        return cora.read_linqs(name, contents[0], cites[0], directed)
    if contents or cites:
        raise RegardError(
            f"The LINQS layout is one .content file and one .cites file, but {name} has "
            f"{len(contents)} and {len(cites)}. Give --data twice, with a file of each kind."
        )
    return None


def _without_attributes(file: File) -> File:
    """networkx ends each line of an edge list with a dictionary: 0 1 {'weight': 4}."""
    if not _ATTRIBUTED.match(file.head(_LONGEST_EDGE)):
        return file
    return replace(file, content=_ATTRIBUTED.sub(rb"\1", file.data))


def _tables(files: list[File]) -> list[_Table]:
    return [
        _Table(file, sheet)
        for file in files
        for sheet in (sheet_names(file) if is_office(file) else [None])
    ]


def _two_tables(name: str, tables: list[_Table], roles: Roles) -> tuple[Sheet, Sheet]:
    """Told apart by their names, else by their headers, else by which one repeats an id."""
    of_edges = [table for table in tables if _OF_EDGES.search(table.name)]
    of_nodes = [t for t in tables if _OF_NODES.search(t.name) and t not in of_edges]
    if len(tables) == 2 and len(of_nodes + of_edges) == 1:
        other = [table for table in tables if table not in of_nodes + of_edges]
        of_nodes, of_edges = of_nodes or other, of_edges or other
    if len(of_nodes) == len(of_edges) == 1:
        return of_nodes[0].read(roles.node_names), of_edges[0].read(roles.edge_names)
    if whole := [table for table in tables if table.file.name.endswith(_GRAPH_FORMATS)]:
        raise RegardError(
            f"{whole[0]} is in a format that is not read. Export its nodes and its edges as CSV, "
            f"from Gephi's Data Laboratory or through pandas. {_LAYOUTS}"
        )
    if len(tables) != 2:
        listed = listing(list(map(str, tables)))
        count = "one table" if len(tables) == 1 else f"{len(tables)} tables ({listed})"
        raise RegardError(f"{name} holds {count}. {_LAYOUTS}")

    first, second = (table.read(roles.node_names + roles.edge_names) for table in tables)
    signs = [_signs_of_edges(sheet, roles) for sheet in (first, second)]
    return (second, first) if signs[0] > signs[1] else (first, second)


def _signs_of_edges(sheet: Sheet, roles: Roles) -> tuple[bool, bool]:
    named = all(end and sheet.find([end]) is not None for end in (roles.source, roles.target))
    ids = sheet.cells(id_column(sheet, Roles()))
    return named or bool(named_ends(sheet)), len(set(ids)) < 0.9 * len(ids)
