"""The public interface, which every later version must keep.

`make interface` records it in interface.toml. Each name has its arguments in order, with
their defaults; those after "*" go by name only. It records additions, and refuses any other change,
which would break someone's code.
"""

import dataclasses
import inspect
import json
import sys
import tomllib
from pathlib import Path

from typer.main import get_command

import regard
from regard.cli.commands import app
from regard.core.parts import Part
from regard.models.names import ARCHITECTURES
from regard.report.inspect.findings import Embedded, Findings, Map, Neighbour
from regard.studies.bench.suites import SUITES
from regard.studies.inspect.exhibit import Exhibit
from regard.studies.inspect.inspection import Inspection, Link, Weights
from regard.tasks.names import TASKS, task_named
from regard.tasks.options import Options
from regard.tasks.supervised.predictor import Prediction

RECORD = Path(__file__).with_suffix(".toml")
HEADER = "# The public interface. tests/interface.py explains and writes this file.\n"
# What a part of the user's own may define. Its other members are between regard's own layers.
HOOKS = {"__call__", "allows", "horizon", "per_channel", "reach"}
# Members with no underscore that only regard's own modules use.
INTERNAL = {
    *("extra_repr", "count", "starts", "graph", "task"),
    *("in_chat", "inputs", "of", "own_graph", "read", "request", "table", "takes", "windows"),
}
# Of these classes only the members that the manual names are promised.
DOCUMENTED = {
    regard.Edges: {"degrees", "index", "to", "with_loops"},
    Findings: {"embeddings"},
    Map: {"weights", "scores", "q", "k", "v", "scale"},
    Embedded: {"label", "neighbours"},
    Neighbour: {"label", "similarity"},
}


def arguments(function):
    words = []
    for name, p in inspect.signature(function).parameters.items():
        if p.kind is p.KEYWORD_ONLY and not any(word.startswith("*") for word in words):
            words.append("*")
        stars = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "")
        words += [stars + name + ("" if p.default is p.empty else f"={p.default!r}")]
    return words[1:] if words[:1] == ["self"] else words


def members(label, kind, wanted=lambda name: name not in INTERNAL):
    """Those that regard defines, and not those of torch.nn.Module."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("regard")]
    names = {name for base in ours for name in vars(base)}
    if dataclasses.is_dataclass(kind) and not issubclass(kind, Part):
        names |= {field.name for field in dataclasses.fields(kind)}
    for name in sorted(filter(wanted, names & DOCUMENTED.get(kind, names))):
        if not name.startswith("_") or name == "__call__":
            member = getattr(kind, name, None)
            yield f"{label}.{name}", arguments(member) if inspect.isfunction(member) else []


def python_names():
    for module in (regard, regard.nn, regard.parts):
        for name in module.__all__:
            label, thing = f"{module.__name__}.{name}", getattr(module, name)
            is_class = inspect.isclass(thing)
            plain = inspect.ismodule(thing) or (is_class and issubclass(thing, Exception))
            yield label, [] if plain else arguments(thing)
            if is_class and not issubclass(thing, Part):
                yield from members(label, thing)
            elif is_class and module is regard:
                yield from members(label, thing, HOOKS.__contains__)


def returned_objects():
    for task in TASKS:
        model = inspect.signature(task_named(task).load, eval_str=True).return_annotation
        yield from members(f"{task} model", model)
    inspected = Inspection, Weights, Link, Exhibit, Findings, Map, Embedded, Neighbour
    for kind in (type(regard.mechanisms()[0]), Prediction, *inspected):
        yield from members(kind.__name__, kind)


def spec_names():
    for entry in regard.mechanisms():
        yield f"mechanism {entry.name}", arguments(entry.part)
    for task, kinds in ARCHITECTURES.items():
        for name, kind in kinds.items():
            yield f"{task} architecture {name}", arguments(kind)
    for setting in arguments(Options):
        yield f"setting {setting.partition('=')[0]}", [setting]


def command_line():
    program = get_command(app)
    for name, command in {"": program, **program.commands}.items():
        placed, flags = [], []
        for p in command.params:
            default = "" if p.required else f"={p.default!r}"
            if p.param_type_name == "argument":
                placed.append(p.metavar + default)
            else:
                takes = "" if p.is_flag else " VALUE..." if p.multiple else " VALUE"
                flags += [flag + takes + default for flag in (*p.opts, *p.secondary_opts)]
        yield f"command regard {name}".strip(), [*placed, "*", *sorted(flags)]
    yield from ((f"task {task}", []) for task in TASKS)
    yield from ((f"bench suite {suite}", []) for suite in SUITES)


def current():
    return dict([*python_names(), *returned_objects(), *spec_names(), *command_line()])


def recorded():
    return tomllib.loads(RECORD.read_text("utf-8")) if RECORD.exists() else {}


def breaks(old, new):
    """Each way in which a use of the old interface would fail, or do otherwise, under the new."""
    for name, before in old.items():
        if name not in new:
            yield f"{name} is gone"
            continue
        now = new[name]
        by_place = before[: before.index("*")] if "*" in before else before
        for place, word in enumerate(before):
            places = now[place : place + 1] if word in by_place and word[0] != "*" else now
            if word != "*" and not any(word in (w, w.partition("=")[0]) for w in places):
                yield f"{name} no longer takes {word} as it did"
        for word in now:
            if word not in before and "=" not in word and word[0] != "*":
                yield f"{name} now needs {word}"


def as_toml(interface):
    lines = []
    for name, words in interface.items():
        line = f'"{name}" = {json.dumps(words)}'
        tall = f'"{name}" = {json.dumps(words, indent=2)}'
        lines.append(line if len(line) <= 100 else tall)
    return HEADER + "\n".join(lines) + "\n"


if __name__ == "__main__":
    if broken := list(breaks(recorded(), current())):
        sys.exit("\n".join(broken))
    RECORD.write_text(as_toml(current()), "utf-8")
