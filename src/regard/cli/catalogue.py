"""The commands that list, describe and check mechanisms."""

import dataclasses
import json
from functools import partial
from typing import Annotated, Any

from typer import Exit

from regard.cli import completion, flags
from regard.cli.completion import one_of
from regard.cli.flags import argument, flag, switch
from regard.cli.output import print_result
from regard.cli.program import Heading, command
from regard.errors import RegardError

_SPEC = "Names joined by +, such as 'rope + sliding-window(256)'."
_NAME = f"{_SPEC} Or a model, as in 'gpt(preset=gpt3)'; or a RUN."
_memory = partial(flag, under=Heading.MEMORY)


@command(Heading.MECHANISMS, "regard list", "regard list --json", name="list")
def list_mechanisms(as_json: flags.Json = False, plugin: flags.Plugin = None) -> None:
    """List the mechanisms by axis, with their papers."""
    from regard.report.describe.catalogue import listing
    from regard.studies.describe.about import catalogue

    entries = catalogue()
    print_result(_plain(entries) if as_json else None, listing(entries))


@command(
    Heading.MECHANISMS,
    "regard show 'grouped-query(kv_heads=2) + rope + sliding-window(256)'",
    "regard show 'gpt(preset=gpt3)' --ranks 64 --shard",
)
def show(
    name: Annotated[str, argument("SPEC_OR_MODEL", _NAME, completion.spec_or_model)],
    dim: Annotated[int | None, flag("N", "A spec's width. Default: 64 for each head.")] = None,
    heads: Annotated[int | None, flag("N", "A spec's heads. Default: 8.")] = None,
    length: Annotated[
        int | None,
        flag("N", "Tokens or nodes. Default: enough for a spec to prune; a model's context."),
    ] = None,
    vocabulary: Annotated[
        int | None, flag("N", "A model's entries. Default: its preset's, or 8,000.")
    ] = None,
    task: Annotated[
        str | None,
        flag(
            "TASK",
            "For a model that serves several, as gru does.",
            "--task",
            offers=completion.task,
        ),
    ] = None,
    attention: flags.Attention = None,
    ranks: Annotated[
        int | None, _memory("N", "Estimate each rank's memory on N. The flags below need this.")
    ] = None,
    shard: Annotated[bool, switch("--shard", "As in train.", Heading.MEMORY)] = False,
    recompute: Annotated[bool, switch("--recompute", "As in train.", Heading.MEMORY)] = False,
    accumulate: Annotated[int | None, _memory("N", "As in train. Default: 1.")] = None,
    batch_size: Annotated[
        int | None, _memory("N", "As in train. Default: one row in each micro-batch.")
    ] = None,
    precision: Annotated[
        str | None,
        _memory("FORMAT", "float32 (default) or bfloat16.", offers=one_of("float32", "bfloat16")),
    ] = None,
    optimizer: Annotated[
        str | None, _memory("NAME", "muon (default) or adamw.", offers=one_of("muon", "adamw"))
    ] = None,
    device: Annotated[
        str | None, _memory("KIND", "cpu (default) or cuda.", offers=one_of("cpu", "cuda"))
    ] = None,
    as_json: flags.Json = False,
    plugin: flags.Plugin = None,
) -> None:
    """Describe a spec or a model, and what it costs.

    For a spec: formula, paper, cost, cache, pattern and backend. For a model: each site's spec,
    parameters, FLOPs and cache, without allocating it; with --ranks, its memory in training too.
    """
    from regard.report.describe.description import description
    from regard.report.describe.facts import TrainingPlan
    from regard.studies.describe.show import show

    training: dict[str, Any] = {
        **{"shard": shard or None, "recompute": recompute or None, "accumulate": accumulate},
        **{"batch_size": batch_size, "precision": precision, "optimizer": optimizer},
        "device": device,
    }
    given = {name: value for name, value in training.items() if value is not None}
    if given and ranks is None:
        first = next(iter(given)).replace("_", "-")
        raise RegardError(f"--{first} is for the estimate of memory. Add --ranks, as in --ranks 1.")
    facts = show(
        name,
        dim=dim,
        heads=heads,
        length=length,
        vocabulary=vocabulary,
        task=task,
        attention=attention,
        plan=None if ranks is None else TrainingPlan(ranks, **given),
    )
    print_result(_plain(facts) if as_json else None, description(facts))


@command(
    Heading.MECHANISMS,
    "regard check 'alibi + sliding-window(8)'",
    "regard check kimi-delta --json",
)
def check(
    spec: Annotated[str, argument("SPEC", _SPEC, completion.spec)],
    dim: Annotated[int | None, flag("N", "The width. Default: 12 for each head.")] = None,
    heads: Annotated[int | None, flag("N", "The heads. Default: as few as suit the spec.")] = None,
    seed: Annotated[int, flag("S", "Seeds the weights and the inputs.")] = 0,
    device: flags.Device = None,
    as_json: flags.Json = False,
    plugin: flags.Plugin = None,
) -> None:
    """Run the conformance suite on a spec.

    It explains each property that fails, and then ends with status 1.
    """
    from regard.report.describe.verdicts import verdicts
    from regard.studies.conformance import check
    from regard.studies.describe.show import is_model

    if is_model(spec):
        raise RegardError("check takes a spec, not a model. regard show gives each site's spec.")
    outcomes = check(spec, dim=dim, heads=heads, seed=seed, device=device)
    print_result(_plain(outcomes) if as_json else None, verdicts(spec, outcomes))
    if any(outcome.passed is False for outcome in outcomes):
        raise Exit(1)


def _plain(facts: object) -> object:
    """JSON has no infinity, which is the error of a result that is not finite."""
    return json.loads(json.dumps(facts, default=dataclasses.asdict), parse_constant=lambda _: None)
