"""Writes docs/commands.md from the command line's own help, and the names that a tab completes."""

import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from regard.catalog.entries import CATALOGUE
from regard.cli.commands import app
from regard.cli.program import by_heading
from regard.data.public import SETS
from regard.models.names import ARCHITECTURES
from regard.studies.bench.suites import SUITES
from regard.tasks.names import TASKS

ROOT = Path(__file__).parents[1]
INTRODUCTION = """\
# Commands

<!-- `make catalogue` writes this page from the help in src/regard/cli/. -->

`regard COMMAND --help` prints what this page says, and `python -m regard` is the same program.
Results go to standard output, and progress and notices to standard error. For `--input` and
`--output`, `-` is the standard stream. `regard --version` prints the version, and
[Installing](install.md#completion) covers `--install-completion`.

| Exit status | Meaning |
|---|---|
| 0 | Done |
| 1 | A property failed in `check`, or the program that reads the output has closed it |
| 2 | A mistake that the one message names, with its fix |
| 130 | Ctrl-C |
| 143 | SIGTERM, as from `kill` or a job scheduler |
"""


def page() -> str:
    program: Any = get_command(app)
    commands = [c for group in by_heading(program.commands.values()).values() for c in group]
    lines = [INTRODUCTION, "| Command | What it does |", "|---|---|"]
    lines += [f"| [`{c.name}`](#{c.name}) | {c.get_short_help_str(99)} |" for c in commands]
    for command in commands:
        lines += _section(command)
    return "\n".join(lines) + "\n"


def _section(command: Any) -> Iterator[str]:
    yield from ("", f"## {command.name}", "", _escaped(command.help), "")
    yield textwrap.indent(command.epilog, "    ")
    for heading, parameters in by_heading(command.params).items():
        yield from ("", f"| {heading} | |", "|---|---|")
        yield from (f"| `{_usage(each)}` | {_meaning(each)} |" for each in parameters)


def _usage(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar if parameter.required else f"[{parameter.metavar}]"
    names = ", ".join([*sorted(parameter.opts, key=len), *parameter.secondary_opts])
    return f"{names} {parameter.metavar or ''}".strip().replace("|", r"\|")


def _meaning(parameter: Any) -> str:
    text = _escaped(parameter.help)
    if parameter.param_type_name == "argument":
        return text
    if parameter.required:
        return f"{text} Required."
    return f"{text} Default: {parameter.default}." if parameter.default else text


def _escaped(text: str) -> str:
    return re.sub(r"[][*|]", r"\\\g<0>", text)


def names() -> str:
    known = {
        "tasks": list(TASKS),
        "suites": sorted([*SUITES, "gpu", "scaling"]),
        "architectures": sorted({name for kinds in ARCHITECTURES.values() for name in kinds}),
        "mechanisms": sorted(CATALOGUE),
        "sets": sorted(SETS),
    }
    return json.dumps(known, indent=2) + "\n"


FILES = {ROOT / "docs" / "commands.md": page, ROOT / "src/regard/cli/names.json": names}

if __name__ == "__main__":
    for path, content in FILES.items():
        path.write_text(content(), "utf-8")
