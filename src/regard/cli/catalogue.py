"""The commands that list, describe and check mechanisms."""

import dataclasses
import json
from typing import Annotated, Any

from typer import Argument, Exit, Option

from regard.cli import flags
from regard.cli.commands import app, print_result
from regard.errors import RegardError

_SPEC = "Names joined by +, such as 'rope + sliding-window(256)'."
_AS_IN_TRAIN = "With --ranks: as in train."


def _choice(default: str, other: str) -> Any:
    return Option(metavar="NAME", help=f"With --ranks: {default} (default) or {other}.")


def _size(text: str) -> Any:
    return Option(metavar="N", help=text, show_default=False)


@app.command("list")
def list_mechanisms(as_json: flags.Json = False, plugin: flags.Plugin = None) -> None:
    """List the mechanisms by axis, with their papers."""
    from regard.report.describe.catalogue import listing
    from regard.studies.describe.about import catalogue

    entries = catalogue()
    print_result(_plain(entries) if as_json else None, listing(entries))


@app.command()
def show(
    name: Annotated[
        str,
        Argument(
            metavar="SPEC_OR_MODEL", help=f"{_SPEC} Or a model, as in 'gpt(preset=gpt3)'; or a RUN."
        ),
    ],
    dim: Annotated[int | None, _size("A spec's width. Default: 64 for each head.")] = None,
    heads: Annotated[int | None, _size("A spec's heads. Default: 8.")] = None,
    length: Annotated[
        int | None,
        _size("Tokens or nodes. Default: enough for a spec to prune; a model's context."),
    ] = None,
    vocabulary: Annotated[
        int | None, _size("A model's entries. Default: its preset's, or 8,000.")
    ] = None,
    task: Annotated[
        str | None,
        Option(metavar="TASK", help="For a model that serves several, as gru and vit do."),
    ] = None,
    attention: flags.Attention = None,
    ranks: Annotated[int | None, _size("Estimate each rank's memory in training on N.")] = None,
    shard: Annotated[bool, Option("--shard", help=_AS_IN_TRAIN)] = False,
    recompute: Annotated[bool, Option("--recompute", help=_AS_IN_TRAIN)] = False,
    accumulate: Annotated[int | None, _size(f"{_AS_IN_TRAIN} Default: 1.")] = None,
    batch_size: Annotated[
        int | None, _size(f"{_AS_IN_TRAIN} Default: one row in each micro-batch.")
    ] = None,
    precision: Annotated[str | None, _choice("float32", "bfloat16")] = None,
    optimizer: Annotated[str | None, _choice("muon", "adamw")] = None,
    device: Annotated[str | None, _choice("cpu", "cuda")] = None,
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
        flag = next(iter(given)).replace("_", "-")
        raise RegardError(f"--{flag} is for the estimate of memory. Add --ranks, as in --ranks 1.")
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


@app.command()
def check(
    spec: Annotated[str, Argument(metavar="SPEC", help=_SPEC)],
    dim: Annotated[int | None, _size("The width. Default: 12 for each head.")] = None,
    heads: Annotated[int | None, _size("The heads. Default: as few as suit the spec.")] = None,
    seed: Annotated[int, Option(metavar="S", help="Seeds the weights and the inputs.")] = 0,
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
