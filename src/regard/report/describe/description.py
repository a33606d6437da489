"""A spec or a model, described for a terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from regard.errors import counted
from regard.report import formats
from regard.report.describe import catalogue
from regard.report.describe.facts import (
    About,
    ArrangementFacts,
    Dispatch,
    Facts,
    ModelFacts,
    NetworkFacts,
    RankMemory,
    Site,
    SpecFacts,
)
from regard.report.describe.picture import caption, drawing, legend
from regard.report.layout import labelled, line, paragraphs

_COUNTED = (
    "FLOPs are for the forward pass: 2 for each number of a matrix, and 2 for each channel of each "
    "key and value read, or for each number of a state each time it is read or written. Norms, "
    "softmax and a part's own choosing of keys are left out. Caches are for one sequence, in "
    "float32."
)
_COUNTED_IN_ONE_PASS = (
    "FLOPs are for the forward pass: 2 for each multiplication in a product of matrices or a "
    "convolution, and 2 for each channel of each key and value read. All else is left out."
)
_ESTIMATED = (
    "The peak counts tensors, working ones included, and no allocator's or library's own memory. "
    "Attention counts as a fused kernel's: parts with more weights or a state keep more."
)


def description(facts: Facts) -> RenderableType:
    match facts:
        case SpecFacts():
            return _spec(facts)
        case ArrangementFacts():
            return _arrangement(facts)
        case ModelFacts():
            return _model(facts)
        case NetworkFacts():
            return _network(facts)


def _spec(facts: SpecFacts) -> RenderableType:
    site, layers = facts.site, counted(facts.site.layers, f"{facts.site.role} layer")
    sizes = f"{layers}, {facts.dim:,} wide, {counted(facts.heads, 'head')}"
    length = f"{facts.length:,} tokens"
    if facts.edges is not None:
        length = f"a random graph of {facts.length:,} nodes and {facts.edges:,} edges"
    cost = [
        ("Parameters", _amount(facts.parameters)),
        ("FLOPs", f"{_large(facts.flops_per_token)} per token"),
        ("Keys read", _keys(site)),
        ("Cache", _cache(site.cache_bytes, site.cache_bytes_per_token, facts.length)),
    ]
    rows = [Text(row, no_wrap=True, overflow="crop") for row in drawing(facts.picture)]
    pattern = line(f"Pattern: {caption(facts.picture)}", "bold")
    defaults = [(part.name, part.formula) for part in facts.defaults]
    return paragraphs(
        [
            Group(
                line(facts.spec, "bold"), line(f"Serves {formats.listing(facts.roles)} attention.")
            ),
            *map(_part, facts.named),
            *([labelled("By default", defaults)] if defaults else []),
            labelled(f"Cost: {sizes}, {length}", cost),
            Group(pattern, *rows, line(legend(facts.picture), "dim")),
            *map(_backends, site.dispatch),
            line(_COUNTED, "dim"),
        ]
    )


def _model(facts: ModelFacts) -> RenderableType:
    both = " of the source and of the target" if facts.task == "translation" else ""
    cached = any(site.cache_bytes is not None for site in facts.sites)
    cache = _cache(facts.cache_bytes if cached else None, facts.cache_bytes_per_token, facts.length)
    rows = [
        ("Settings", ", ".join(f"{name}={value}" for name, value in facts.settings.items())),
        ("Vocabulary", f"{facts.vocabulary:,}"),
        ("Parameters", _amount(facts.parameters)),
        ("Weights", f"{formats.size(4 * facts.parameters)} in float32"),
        ("Length", f"{facts.length:,} tokens{both}"),
        ("FLOPs", f"{_large(facts.flops_per_token)} per token{both}"),
        ("Cache", cache if facts.sites else "none: without attention, its state has a fixed size"),
    ]
    heading = f"{facts.model.partition('(')[0]}, for the {facts.task} task"
    sites = [_site(site, facts.length) for site in facts.sites]
    return paragraphs(
        [labelled(heading, rows), *sites, line(_COUNTED, "dim"), *_memory(facts.memory)]
    )


def _arrangement(facts: ArrangementFacts) -> RenderableType:
    part = facts.named[0]
    heading = Group(
        line(" + ".join(each.spelled for each in facts.named), "bold"),
        line(f"A model builds it around its layers, as {part.model} does."),
    )
    cost = [
        ("Input", f"{facts.inputs}, as [{facts.axes}]"),
        ("Output", str(facts.outputs)),
        ("Parameters", _amount(facts.parameters)),
        ("FLOPs", _large(facts.flops)),
    ]
    return paragraphs(
        [
            heading,
            *map(_part, facts.named),
            labelled(f"Cost: {part.module}, on one example", cost),
            *map(_site, facts.sites),
            line(_COUNTED_IN_ONE_PASS, "dim"),
        ]
    )


def _network(facts: NetworkFacts) -> RenderableType:
    others = facts.other_tasks and f"{formats.listing(facts.other_tasks)}: choose with --task"
    rows = [
        ("Settings", ", ".join(f"{name}={value}" for name, value in facts.settings.items())),
        ("Vocabulary", f"{facts.vocabulary:,}" if facts.vocabulary else ""),
        ("Parameters", _amount(facts.parameters)),
        ("Weights", f"{formats.size(4 * facts.parameters)} in float32"),
        ("FLOPs", f"{_large(facts.flops)} for {facts.example}"),
        ("Attention", "" if facts.sites else "no layer of it"),
        ("Also for", others or ""),
    ]
    return paragraphs(
        [
            labelled(f"{facts.model.partition('(')[0]}, for the {facts.task} task", rows),
            *map(_part, facts.arrangements),
            *map(_site, facts.sites),
            line(_COUNTED_IN_ONE_PASS, "dim"),
            *_memory(facts.memory),
        ]
    )


def _memory(memory: RankMemory | None) -> list[RenderableType]:
    if memory is None:
        return []
    plan, size = memory.plan, formats.size
    ways = ["sharded"] * plan.shard + ["recomputing"] * plan.recompute
    kept, peak = "not estimated: only gpt's and transformer's are", " without activations"
    if memory.activations is not None:
        kept, peak = f"{size(memory.activations)} for a micro-batch of {memory.tokens:,} tokens", ""
    rows = [
        ("Training", ", ".join([f"{plan.precision} on {plan.device}", plan.optimizer, *ways])),
        ("Weights", size(memory.weights)),
        ("Gradients", size(memory.gradients)),
        ("Optimiser", size(memory.optimizer)),
        ("Copies", f"{size(memory.copies)}: the best weights, and the average of the last"),
        ("Activations", kept),
        ("Peak", size(memory.peak) + peak),
    ]
    heading = f"Memory for each rank of {plan.ranks:,}, estimated"
    return [labelled(heading, rows), line(_ESTIMATED, "dim")]


def _part(part: About) -> RenderableType:
    unset = [name for name, value in part.arguments.items() if value is None]
    rows = [("Formula", part.formula), ("Source", catalogue.source(part)), ("Notes", part.notes)]
    return labelled(f"{part.spelled}  [{part.axis}]", [*rows, ("Also takes", ", ".join(unset))])


def _site(site: Site, length: int | None = None) -> RenderableType:
    """`length` is for a model that has caches."""
    rows = [
        ("Spec", site.spec),
        ("Keys read", _keys(site)),
        ("Cache", _cache(site.cache_bytes, site.cache_bytes_per_token, length) if length else ""),
        ("Backend", "; ".join(f"{_chosen(each)} for {each.work}" for each in site.dispatch)),
    ]
    return labelled(f"Site {site.name}: {counted(site.layers, 'layer')}", rows)


def _backends(dispatch: Dispatch) -> RenderableType:
    def verdict(name: str, reason: str | None) -> str:
        if name in dispatch.chosen:
            return f"takes some calls, and declines others: {reason}" if reason else "chosen"
        return f"declines: {reason}" if reason else "could serve"

    rows = [(name, verdict(name, reason)) for name, reason in dispatch.declined.items()]
    heading = f"Backend for {dispatch.work}: {_chosen(dispatch)}"
    return labelled(heading, rows if dispatch.chosen else [])


def _chosen(dispatch: Dispatch) -> str:
    return formats.listing(dispatch.chosen) or "plain PyTorch"


def _keys(site: Site) -> str:
    if not site.keys_read:
        return "none: each query reads one state"
    return f"{formats.rate(site.keys_read)} by each query, on average"


def _cache(held: int | None, per_token: float | None, length: int) -> str:
    if held is None or per_token is None:
        return "none: later tokens change earlier outputs"
    total = f"{formats.size(held)} after {length:,} tokens"
    return f"{per_token:,.0f} bytes per token; {total}" if per_token else f"{total}, and no more"


def _amount(number: int) -> str:
    return f"{number:,} ({_large(number)})" if number >= 10**6 else f"{number:,}"


def _large(number: float) -> str:
    for power, name in ((12, "trillion"), (9, "billion"), (6, "million")):
        if number >= 0.9995 * 10**power:
            return f"{formats.rate(number / 10**power)} {name}"
    return f"{number:,.0f}"
