"""The facts about a model, which is never allocated."""

from dataclasses import replace

import torch
from torch import nn

from regard.catalog.assembly import assemble
from regard.catalog.entries import CATALOGUE
from regard.core.arguments import check_count
from regard.core.arrangement import Arrangement
from regard.core.parts import Spec, word
from regard.errors import RegardError, unknown
from regard.layers.attention import Attention, attention_layers
from regard.layers.embedding import Embedding
from regard.models import names
from regard.models.architecture import Architecture, Scale
from regard.models.tables import Tables
from regard.report.describe.facts import ModelFacts, NetworkFacts, Site, TrainingPlan
from regard.studies.describe import cost
from regard.studies.describe.about import about
from regard.studies.describe.memory import check_plan, rank_memory
from regard.studies.describe.network import on_graph, traced
from regard.studies.specimens.graphs import sparse_graph

WITHOUT_TEXT = ("image", "video", "graph", "forecast")
_VOCABULARY, _SENTENCE = 8000, 64
_NODES, _DEGREE = 2708, 4  # About Cora's.


def describe_model(
    model: str,
    task: str | None = None,
    vocabulary: int | None = None,
    length: int | None = None,
    plan: TrainingPlan | None = None,
) -> ModelFacts | NetworkFacts:
    """Without a task, for the first that can build the model."""
    check_count("show", vocabulary=vocabulary)
    if task is not None and task not in names.ARCHITECTURES:
        raise unknown("task", task, names.ARCHITECTURES)
    task, architecture = _resolved(model, [task] if task else names.tasks_of(model))
    if task in WITHOUT_TEXT:
        if vocabulary is not None:
            raise RegardError(f"A model for the {task} task has no vocabulary. Leave it out.")
        return describe_architecture(architecture, task, 0, length, plan)
    vocabulary = vocabulary or names.settings_of(model, task).vocabulary or _VOCABULARY
    return describe_architecture(architecture, task, vocabulary, length, plan)


def _resolved(model: str, tasks: list[str]) -> tuple[str, Architecture]:
    refusals = []
    for task in tasks or ["translation"]:
        try:
            return task, names.resolve(model, Scale(layers=4) if task == "language" else None, task)
        except RegardError as error:
            refusals.append(error)
    raise refusals[0]


def describe_architecture(
    architecture: Architecture,
    task: str,
    vocabulary: int,
    length: int | None,
    plan: TrainingPlan | None = None,
) -> ModelFacts | NetworkFacts:
    """With a plan, also the memory of each rank that trains it."""
    if plan is None:
        return _described(architecture, task, vocabulary, length)
    check_plan(plan)
    facts = _described(architecture, task, vocabulary, length)
    row = facts.length if isinstance(facts, ModelFacts) else None
    return replace(facts, memory=rank_memory(architecture, vocabulary, row, plan))


def _described(
    architecture: Architecture, task: str, vocabulary: int, length: int | None
) -> ModelFacts | NetworkFacts:
    """A translator's token is one of the source and one of the target."""
    cost.check_length(length)
    with torch.device("meta"):
        network = architecture.build(vocabulary)

    embeddings = [module for module in network.modules() if isinstance(module, Embedding)]
    layers = list(attention_layers(network).values())
    limits = [table.limit for table in embeddings] + [each.mechanism.longest() for each in layers]
    limit = min(filter(None, limits), default=cost.LONGEST)
    if length and length > limit:
        raise RegardError(f"The model has {limit:,} positions. Give a length of at most that.")
    if task in (*WITHOUT_TEXT, "sentiment"):
        tokens = min(_SENTENCE, limit) if task == "sentiment" else None
        return _of_examples(architecture, network, vocabulary, length or tokens)
    usual = min(getattr(network, "context", _SENTENCE), limit, cost.LONGEST)
    length = length or max(usual, cost.SHORTEST)

    specs = {name: spec for name, spec in vars(architecture).items() if isinstance(spec, Spec)}
    sites = [site for name, spec in specs.items() for site in _sites(name, spec, layers, length)]
    looked_up = {id(weight) for module in embeddings for weight in module.parameters()}
    if isinstance(network, Tables) and network.readout is not network.table:
        looked_up.add(id(network.table))
    multiplied = (weight for weight in network.parameters() if id(weight) not in looked_up)
    return ModelFacts(
        model=str(architecture),
        task=task,
        settings=_settings(architecture),
        vocabulary=vocabulary,
        length=length,
        parameters=sum(weight.numel() for weight in network.parameters()),
        flops_per_token=cost.weight_flops(multiplied) + sum(site.pair_flops for site in sites),
        cache_bytes=sum(site.cache_bytes or 0 for site in sites),
        cache_bytes_per_token=sum(site.cache_bytes_per_token or 0 for site in sites),
        sites=sites,
    )


def _of_examples(
    architecture: Architecture, network: nn.Module, vocabulary: int, length: int | None
) -> NetworkFacts:
    """`length` is a text's tokens or a graph's nodes. Other models have their input's shape."""
    values, task = vars(architecture), architecture.task
    if task == "graph":
        edges = sparse_graph(length or _NODES, _DEGREE)
        flops, sites = on_graph(network, edges)
        example = f"a random graph of {edges.keys:,} nodes and {len(edges):,} edges"
    elif task == "sentiment":
        tokens = torch.zeros(1, length or 0, dtype=torch.long, device="meta")
        (flops, sites, _), example = traced(network, tokens), f"a text of {length:,} tokens"
    else:
        names_of = ("lookback", "channels") if task == "forecast" else ()
        if length is not None:
            setting = "lookback" if names_of else "inputs"
            raise RegardError(
                f"The length of this model's input is one of its settings. Write it in the name: "
                f"{architecture.name}({setting}={word(values[setting])})."
            )
        shape = [values[name] for name in names_of] or list(values["inputs"])
        flops, sites, _ = traced(network, torch.empty(1, *shape, device="meta"))
        example = f"one example of {word(shape)}"
    parts = [part for x in values.values() if isinstance(x, Spec) for part in x.parts]
    if (entry := CATALOGUE.get(architecture.name)) and issubclass(entry.part, Arrangement):
        parts.insert(0, entry.part())
    return NetworkFacts(
        model=str(architecture),
        task=task,
        other_tasks=[other for other in names.tasks_of(architecture.name) if other != task],
        settings=_settings(architecture),
        arrangements=[about(part) for part in parts if isinstance(part, Arrangement)],
        vocabulary=vocabulary or None,
        example=example,
        parameters=sum(weight.numel() for weight in network.parameters()),
        flops=flops,
        sites=sites,
    )


def _settings(architecture: Architecture) -> dict[str, str]:
    return {n: word(x) for n, x in vars(architecture).items() if not isinstance(x, Spec | None)}


def _sites(name: str, spec: Spec, layers: list[Attention], length: int) -> list[Site]:
    """One, or one for each spec of a hybrid. No two sites of a model have the same role."""
    (role,) = assemble(spec).roles()
    own = [layer for layer in layers if layer.mechanism.roles() == [role]]
    if len(kinds := dict.fromkeys(layer.mechanism.spec for layer in own)) == 1:
        return [cost.site(name, str(spec), role, own, length)]
    sites = []
    for kind in kinds:
        depths = [depth for depth, layer in enumerate(own) if layer.mechanism.spec == kind]
        where = f"{name}, at depth {', '.join(map(str, depths[:6]))}{'...' * (len(depths) > 6)}"
        sites.append(cost.site(where, str(kind), role, [own[n] for n in depths], length))
    return sites
