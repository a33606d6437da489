"""A model that labels nodes, with the graph that it learned on."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import final

import torch
from torch import Tensor

from regard.core.arguments import check_count
from regard.data.archives import read_file
from regard.data.graphs.encoding import Encoding
from regard.data.graphs.files import holds_graph, read_graph
from regard.data.graphs.graph import Graph
from regard.data.graphs.node_table import as_name, id_column, read_nodes, spelt_alike
from regard.data.graphs.roles import Roles, column_called
from regard.data.sources import File
from regard.data.tables.loading import read_sheet
from regard.errors import RegardError, warn
from regard.tasks.graph.encoded import Encoded
from regard.tasks.options import Files, Options, paths
from regard.tasks.stored import Stored, StoredRun
from regard.tasks.supervised.predictor import Prediction, Predictor, Request, Table
from regard.training import files, folder


@final
class GraphModel(Predictor):
    """A loaded model of a graph's nodes. It offers `predict` and `labels`."""

    task = "graph"
    takes = ("data", "columns", "decimal", "directed", "top_k")

    def __init__(self, stored: Stored) -> None:
        super().__init__()
        stored.expect(self.task)
        assert isinstance(stored, StoredRun)
        self.name, self._folder, facts = stored.name, stored.path, stored.facts
        try:
            self.labels, self.encoding = facts["labels"], Encoding(**facts["encoding"])
            self.columns, self.directed = dict(facts["columns"]), bool(facts["directed"])
        except (KeyError, TypeError, ValueError) as error:
            raise files.damaged(stored.path / folder.INPUTS, "it describes no graph") from error
        self.decimal: str | None = facts.get("decimal")
        self.network = stored.network()
        self.eval()

    @cached_property
    def own_graph(self) -> Encoded:
        return Encoded.read(self._folder / folder.GRAPH)

    def read(self, data: Files, options: Options) -> Graph:
        """With the columns, the features, the decimal mark and the direction of its training."""
        directed = options.directed or self.directed
        wanted, decimal = self.encoding.wanted, options.decimal or self.decimal
        graph = read_graph(paths(data), options.columns, directed, wanted, self.columns, decimal)
        labels = spelt_alike(graph.nodes.labels, self.labels)
        return replace(graph, nodes=replace(graph.nodes, labels=labels))

    def graph(self, options: Options) -> Encoded:
        """That of `options.data`, or else its own."""
        if paths(options.data):
            return Encoded.of(self.read(paths(options.data), options), self.encoding)
        if options.directed and not self.directed:
            raise RegardError("--directed says how to read --data. Give that too, or leave it out.")
        return self.own_graph

    @torch.no_grad()
    def _logits(self, graph: Encoded) -> Tensor:
        return self.network(graph.features, graph.edges).cpu()

    def predict(
        self,
        nodes: Sequence[str | int] | None = None,
        *,
        data: Files | None = None,
        columns: str | None = None,
        decimal: str | None = None,
        directed: bool = False,
        top_k: int | None = None,
    ) -> list[Prediction]:
        """A prediction for each id, or for every node in the order of its table.

        The graph is the one in `data`, or else the one it was trained on. An id that is not in it
        gets an empty prediction and a warning. `top_k` keeps only the likeliest labels.
        """
        check_count("predict", top_k=top_k)
        if isinstance(nodes, str | Integral):
            raise RegardError(f"predict takes a list of nodes' ids. Write predict([{nodes!r}]).")
        graph = self.graph(Options(data=data, columns=columns, decimal=decimal, directed=directed))
        return self._predict(graph, graph.ids if nodes is None else [*map(as_id, nodes)], top_k)

    def table(self, source: str, request: Request) -> Table:
        """`source` holds ids, or a node table, or a graph. With no input, every node gets a row."""
        options = request.options
        if holds_graph(source):
            if paths(options.data):
                raise RegardError(f"{source} is a graph, and so is --data. Give only one of them.")
            source, options = "", replace(options, data=source)
        graph = self.graph(options)
        file = _input(source) if source else None
        graph, ids = self._asked(graph, file, options) if file else (graph, graph.ids)
        found = zip(ids, self._predict(graph, ids, request.top_k), strict=True)
        return Table.of_labels("id", found, self.labels, request.top_k)

    def _asked(self, graph: Encoded, file: File, options: Options) -> tuple[Encoded, list[str]]:
        """Each row's id, and the graph with any features that the rows give."""
        roles, wanted = Roles.parse(options.columns, self.columns), self.encoding.wanted
        if not file.data.strip():
            return graph, [""] * file.data.count(b"\n")
        sheet = read_sheet(file, names=[*roles.node_names, *wanted], keep_blank=True)
        key = 0 if sheet.width == 1 else id_column(sheet, roles)
        ids = [as_name(cell) for cell in sheet.cells(key)]
        if sheet.width == 1 and sheet.header and sheet.header[0] in graph.numbers:
            return graph, [sheet.header[0], *ids]
        given = [name for name in wanted if column_called(sheet, name) not in (None, key)]
        if not given:
            return graph, ids
        nodes = read_nodes(replace(sheet, decimal=options.decimal or self.decimal), roles, wanted)
        if new := [node for node in nodes.ids if node not in graph.numbers]:
            warn(
                f"{len(new):,} of the nodes in {file.place}, such as {new[0][:40]!r}, are not in "
                f"{graph.name}, so they have no neighbours. Link them in a graph for --data."
            )
        return graph.updated(nodes.ids, self.encoding.encode(nodes, file.place)), ids

    def _predict(self, graph: Encoded, ids: Sequence[str], top_k: int | None) -> list[Prediction]:
        if absent := [node for node in ids if node and node not in graph.numbers]:
            warn(
                f"No prediction for {len(absent):,} of {len(ids):,} ids, such as "
                f"{absent[0][:40]!r}, which are not in {graph.name}. --data gives another graph."
            )
        logits = self._logits(graph)
        return [
            Prediction() if row is None else Prediction.of(logits[row], self.labels, top_k)
            for row in map(graph.numbers.get, ids)
        ]


def _input(source: str) -> File | None:
    """None if it is standard input, and nothing was sent there."""
    if source == "-" and (sys.stdin.isatty() or not sys.stdin.readable()):
        return None
    file = read_file(source)
    return file if file.data or source != "-" else None


def as_id(node: object) -> str:
    """From a number, of numpy's and PyTorch's kinds too, or from text."""
    return as_name(str(node.item() if isinstance(node, Tensor) else node).strip())
