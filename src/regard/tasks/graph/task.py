"""The graph task."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar, final

from torch import nn

from regard.data.graphs import graph as graphs
from regard.data.graphs.encoding import Encoding
from regard.data.graphs.files import read_graph
from regard.data.graphs.generated import generate
from regard.data.graphs.split import split_nodes
from regard.data.part_names import PARTS
from regard.errors import RegardError, warn
from regard.models.architecture import Scale
from regard.models.graphs.settings import NodeSettings
from regard.tasks.graph.encoded import Encoded, NodeExamples
from regard.tasks.graph.objective import NodeObjective
from regard.tasks.graph.readout import readout, size_of
from regard.tasks.graph.trained import GraphModel
from regard.tasks.options import Options, paths
from regard.tasks.origins import Origins
from regard.tasks.stored import Stored
from regard.tasks.supervised.examples import Dataset, digest
from regard.tasks.supervised.task import Readout, Supervised
from regard.training import folder

_STEPS = 200
_MANY_FEATURES = 100  # With fewer, a node has none to spare for heavy dropout.


@final
class Graph(Supervised):
    name = "graph"
    indivisible = "every step reads the whole graph"
    default_model = "graph:gat"
    baselines = ("mean", "mlp")
    own_settings = (
        *("data", "valid", "test", "split", "columns", "decimal", "directed"),
        "label_smoothing",
    )
    keeps_test = True
    defaults: ClassVar[Mapping[str, Any]] = {
        "optimizer": "adamw",
        "weight_decay": 0.0,
        "label_smoothing": 0.0,
    }

    @staticmethod
    def default_models() -> list[str]:
        return ["graph:gat", "graph:gatv2", "graph:graph-transformer", "mean", "mlp"]

    @staticmethod
    def read(options: Options) -> Readout:
        return readout(_read(options))

    def prepare(self, options: Options, origins: Origins | None) -> Dataset:
        origin = GraphModel(origins.models[0]) if origins else None
        graph = origin.read(options.data, options) if origin and options.data else _read(options)
        encoding = origin.encoding if origin else Encoding.fit(graph.nodes)
        decimal = options.decimal or (origin.decimal if origin else None)
        apart = {part: paths(getattr(options, part)) for part in ("valid", "test")}
        parts, how = split_nodes(graph.nodes, options.split, *map(bool, apart.values()))
        self.graph = Encoded.of(graph, encoding, parts)

        held = {part: (self.graph, self.graph.part(part)) for part in PARTS}
        for part, given in ((part, given) for part, given in apart.items() if given):
            read = read_graph(given, None, graph.directed, encoding.wanted, graph.columns, decimal)
            held[part] = (other := Encoded.of(read, encoding)), _labelled(other)
        labels = _classes({part: [g.labels[n] for n in nodes] for part, (g, nodes) in held.items()})
        if origin and set(labels) <= set(origin.labels):
            labels = list(origin.labels)
        train, valid, test = (NodeExamples(*each, labels) for each in held.values())

        dropout = 0.6 if encoding.width >= _MANY_FEATURES else 0.1
        facts = {"labels": labels, "columns": graph.columns, "directed": graph.directed}
        facts |= {"decimal": decimal} if decimal else {}
        return Dataset(
            name=graph.name,
            generated=graph.generated,
            train=train,
            valid=valid,
            test=test,
            fingerprint=digest([g.fingerprint for g in (self.graph, valid.graph, test.graph)]),
            facts=facts | {"encoding": asdict(encoding)},
            scale=Scale(64, 2, dropout, inputs=(encoding.width,), outputs=len(labels)),
            steps=_STEPS,
            batch_size=len(train),
            dropped=graph.dropped,
            notes=[
                *graph.notes,
                f"The graph has {size_of(graph)}. Features: {encoding}.",
                f"{how} Training reads the whole graph, but only the training nodes' labels.",
            ],
        )

    def adapt(self, origin: Stored) -> Stored:
        labels, settings = self.dataset.facts["labels"], origin.architecture
        assert isinstance(settings, NodeSettings) and settings.layers
        if labels == origin.facts["labels"]:
            return origin
        last = f"layers.{settings.layers - 1}."
        return origin.rebuilt(replace(settings, outputs=len(labels)), fresh=(last,))

    def objective(self, network: nn.Module) -> NodeObjective:
        return NodeObjective(self.dataset, self.terms)

    def furnish(self, out: Path, origin: Stored | None) -> None:
        super().furnish(out, origin)
        self.graph.write(out / folder.GRAPH)

    @staticmethod
    def load(stored: Stored) -> GraphModel:
        return GraphModel(stored)

    @staticmethod
    def examples(model: GraphModel, options: Options) -> NodeExamples:
        """The test nodes of a graph with a split, or of its own; else every labelled node."""
        graph = model.graph(options)
        nodes = _labelled(graph)
        if "test" in graph.parts:
            nodes = [node for node in nodes if graph.parts[node] == "test"]
            which = "in its test part"
        elif "test" in (own := model.own_graph).parts and set(own.hashes) <= set(graph.hashes):
            held_out = {own.hashes[node] for node in own.part("test")}
            nodes = [node for node in nodes if graph.hashes[node] in held_out]
            which = "held out for testing when this model was trained"
        else:
            which = "that have a label"
        known = [node for node in nodes if graph.labels[node] in model.labels]
        if not known:
            raise RegardError(
                f"Of the nodes of {graph.name} {which}, none has a label that {model.name} knows: "
                f"{', '.join(model.labels[:12])}. Name the labels, as in --columns label=topic."
            )
        if others := Counter(graph.labels[node] for node in set(nodes) - set(known)):
            warn(
                f"{others.total():,} nodes are not scored, since {model.name} does not know their "
                f"labels: {', '.join(sorted(others)[:12])}."
            )
        warn(
            f"Scoring {len(known):,} of the {len(graph.ids):,} nodes of {graph.name}: "
            f"those {which}."
        )
        return NodeExamples(graph, known, model.labels)


def _read(options: Options) -> graphs.Graph:
    if given := paths(options.data):
        return read_graph(given, options.columns, options.directed, decimal=options.decimal)
    for flag in ("columns", "decimal", "directed", "valid", "test"):
        if getattr(options, flag):
            raise RegardError(f"--{flag} goes with a graph of your own. Give it with --data.")
    return generate()


def _labelled(graph: Encoded) -> list[int]:
    if not (nodes := [node for node, label in enumerate(graph.labels) if label]):
        raise RegardError(
            f"No node of {graph.name} has a label to score against. Name their column, as in "
            "--columns label=topic, or use `regard predict`."
        )
    return nodes


def _classes(labels: Mapping[str, Sequence[str]]) -> list[str]:
    """All that the parts have, in order."""
    taught, every = set(labels["train"]), set().union(*labels.values())
    if len(taught) < 2:
        raise RegardError(
            f"Every training node has the label {min(taught)!r}, so there is nothing to tell "
            "apart. Name another column, as in --columns label=topic, or give another --split."
        )
    if len(every) > max(sum(map(len, labels.values())) / 2, 20):
        raise RegardError(
            f"The nodes have {len(every):,} different labels, such as {min(every)[:40]!r}, which "
            "are too many to be classes. Name another column, as in --columns label=topic."
        )
    if untaught := sorted(every - taught):
        warn(f"No training node has these labels, so no model learns them: {', '.join(untaught)}.")
    return sorted(
        every, key=lambda label: (not label.isdecimal(), label.isdecimal() * len(label), label)
    )
