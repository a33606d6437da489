"""A graph as a network reads it and a run keeps it, and some of its nodes as examples."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Self, final

import torch
from torch import Tensor

from regard.core.edges import Edges
from regard.data.graphs.encoding import Encoding, sparse_matrix
from regard.data.graphs.graph import Graph
from regard.errors import RegardError
from regard.tasks.supervised.examples import Batch, Examples, digest
from regard.training import files, tensor_files

_TEXTS = ("name", "ids", "titles", "labels", "parts", "directed")


@dataclass(frozen=True)
class Encoded:
    name: str
    ids: list[str]
    titles: list[str]  # This and the next two have "" for a node that has none.
    labels: list[str]
    parts: list[str]
    directed: bool
    features: Tensor  # [node, feature], dense or sparse.
    edges: Edges  # Both ways, unless it is directed.

    @classmethod
    def of(cls, graph: Graph, encoding: Encoding, parts: list[str] | None = None) -> Self:
        nodes, index = graph.nodes, torch.from_numpy(graph.edges)
        blank = [""] * len(nodes.ids)
        return cls(
            graph.name,
            nodes.ids,
            nodes.titles or blank,
            nodes.labels,
            parts or nodes.parts or blank,
            graph.directed,
            encoding.encode(nodes, graph.name),
            Edges(index if graph.directed else torch.cat([index, index.flip(0)], 1), len(blank)),
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        tensors, notes = tensor_files.read(path)
        try:
            features = tensors["features"]
            if "entries" in tensors:
                features = sparse_matrix(tensors["entries"], features, notes["shape"])
            edges = Edges(tensors["edges"], len(features))
            return cls(**{name: notes[name] for name in _TEXTS}, features=features, edges=edges)
        except (KeyError, TypeError, RuntimeError, RegardError) as error:
            raise files.damaged(path, "it holds no graph") from error

    def write(self, path: Path) -> None:
        notes = {name: getattr(self, name) for name in _TEXTS} | {"shape": self.features.shape}
        tensor_files.write(path, self._tensors, notes)

    @property
    def _tensors(self) -> dict[str, Tensor]:
        x, edges = self.features, self.edges.index.int()
        if x.is_sparse:
            return {"features": x.values(), "entries": x.indices().int(), "edges": edges}
        return {"features": x, "edges": edges}

    @property
    def fingerprint(self) -> str:
        return digest(self.ids, self.labels, self.parts, *self._tensors.values())

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each id's row."""
        return {node: number for number, node in enumerate(self.ids)}

    @cached_property
    def hashes(self) -> list[int]:
        """Of each node's id and features: another graph may well use the same ids for others."""
        x = self.features if self.features.is_sparse else self.features.to_sparse()
        (rows, columns), values = x.indices(), x.values()
        starts = torch.searchsorted(rows, torch.arange(len(self.ids) + 1)).tolist()
        entries = torch.stack([columns.float(), values], dim=1).numpy()
        contents = (
            f"{node}\0".encode(errors="replace") + entries[first:last].tobytes()
            for node, (first, last) in zip(self.ids, pairwise(starts), strict=True)
        )
        digests = (hashlib.blake2b(content, digest_size=8).digest() for content in contents)
        return [int.from_bytes(each, "little", signed=True) for each in digests]

    def part(self, name: str) -> list[int]:
        return [number for number, part in enumerate(self.parts) if part == name]

    def updated(self, ids: Sequence[str], features: Tensor) -> Self:
        """With other features for these nodes. Those that are new to it have no edges."""
        old = self.features
        both = torch.cat([old, features.to_sparse() if old.is_sparse else features.to_dense()])
        rows = self.numbers | {node: row for row, node in enumerate(ids, len(old))}
        x = both.index_select(0, torch.tensor(list(rows.values())))
        blank = [""] * (len(rows) - len(old))
        return replace(
            self,
            ids=list(rows),
            titles=self.titles + blank,
            labels=self.labels + blank,
            parts=self.parts + blank,
            features=x.coalesce() if x.is_sparse else x,
            edges=Edges(self.edges.index, len(rows)),
        )


@final
class NodeExamples(Examples):
    """Some labelled nodes. A batch holds the whole graph, and the labels of its own nodes alone."""

    def __init__(self, graph: Encoded, nodes: Sequence[int], labels: Sequence[str]) -> None:
        classes = {label: number for number, label in enumerate(labels)}
        self.graph, self.nodes = graph, torch.tensor(nodes, dtype=torch.long)
        self.targets = torch.tensor([classes[graph.labels[n]] for n in nodes], dtype=torch.long)
        self.at_once = max(len(nodes), 1)  # A pass costs the same for any number of them.

    def __len__(self) -> int:
        return len(self.nodes)

    def batch(self, indices: Tensor, training: bool = False) -> Batch:
        inputs = self.graph.features, self.graph.edges, self.nodes[indices]
        return Batch(inputs, self.targets[indices])

    def hashes(self) -> list[int]:
        return [self.graph.hashes[node] for node in self.nodes.tolist()]
