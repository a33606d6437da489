"""The facts about a model, which is never allocated."""

from dataclasses import fields

import torch

from regard.catalog.mechanism import assemble
from regard.core.arguments import check_count
from regard.core.parts import Spec, word
from regard.errors import RegardError, unknown
from regard.layers.attention import Attention
from regard.layers.embedding import Embedding
from regard.models import names
from regard.models.architecture import Architecture, Scale
from regard.models.encoder import Encoder
from regard.models.tables import Tables
from regard.report.facts import ModelFacts, Site
from regard.studies.describe import cost

_VOCABULARY, _SENTENCE = 8000, 64


def describe_model(
    model: str, task: str | None = None, vocabulary: int | None = None, length: int | None = None
) -> ModelFacts:
    check_count("show", vocabulary=vocabulary)
    if task is not None and task not in names.ARCHITECTURES:
        raise unknown("task", task, names.ARCHITECTURES)
    task = task or next(iter(names.tasks_of(model)), "translation")
    architecture = names.resolve(model, Scale(layers=4) if task == "language" else None, task)
    vocabulary = vocabulary or names.settings_of(model, task).vocabulary or _VOCABULARY
    return describe_architecture(architecture, task, vocabulary, length)


def describe_architecture(
    architecture: Architecture, task: str, vocabulary: int, length: int | None
) -> ModelFacts:
    """A translator's token is one of the source and one of the target."""
    cost.check_length(length)
    with torch.device("meta"):
        network = architecture.build(vocabulary)

    embeddings = [module for module in network.modules() if isinstance(module, Embedding)]
    layers = [module for module in network.modules() if isinstance(module, Attention)]
    limits = [table.limit for table in embeddings] + [each.mechanism.longest() for each in layers]
    limit = min(filter(None, limits), default=cost.LONGEST)
    if length and length > limit:
        raise RegardError(f"The model has {limit:,} positions. Give a length of at most that.")
    usual = min(getattr(network, "context", _SENTENCE), limit, cost.LONGEST)
    length = length or max(usual, cost.SHORTEST)

    values = {field.name: getattr(architecture, field.name) for field in fields(architecture)}
    specs = {name: spec for name, spec in values.items() if isinstance(spec, Spec)}
    sites = [site for name, spec in specs.items() for site in _sites(name, spec, layers, length)]
    looked_up = {id(weight) for module in embeddings for weight in module.parameters()}
    if isinstance(network, Tables) and network.readout is not network.table:
        looked_up.add(id(network.table))
    if isinstance(network, Encoder):
        tables = [] if network.head == "words" else [network.table]
        looked_up |= {
            id(x) for x in (*tables, *(network.types.parameters() if network.types else ()))
        }
    multiplied = (weight for weight in network.parameters() if id(weight) not in looked_up)
    return ModelFacts(
        model=str(architecture),
        task=task,
        settings={n: word(x) for n, x in values.items() if not isinstance(x, Spec | None)},
        vocabulary=vocabulary,
        length=length,
        parameters=sum(weight.numel() for weight in network.parameters()),
        flops_per_token=cost.weight_flops(multiplied) + sum(site.pair_flops for site in sites),
        cache_bytes=sum(site.cache_bytes or 0 for site in sites),
        cache_bytes_per_token=sum(site.cache_bytes_per_token or 0 for site in sites),
        sites=sites,
    )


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
