import ast
import re
import runpy
import shlex
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.main import get_command

import regard
from regard.catalog.specs import as_spec
from regard.cli.commands import app
from regard.models.names import check_name
from tests.workbench import python, succeeds

PROGRAM = get_command(app)
each_command = pytest.mark.parametrize("name", PROGRAM.commands)
EVERY_HELP = f"""
import contextlib, sys
from regard.cli import main

for arguments in ["--help"], ["--version"], *([name, "-h"] for name in {list(PROGRAM.commands)}):
    with contextlib.suppress(SystemExit):
        main(arguments)
sys.exit(" ".join({{"torch", "numpy", "pandas"}} & set(sys.modules)) or None)
"""


def test_no_help_and_no_version_loads_torch():
    done = python("-c", EVERY_HELP)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.count(b"Usage: regard") == 1 + len(PROGRAM.commands)


def test_the_version_is_that_of_the_package_as_installed():
    assert succeeds("--version").out == f"regard {version('regard')}\n"


@each_command
def test_the_help_names_every_flag_and_ends_with_examples_that_parse(name):
    command, text = PROGRAM.commands[name], succeeds(name, "--help").out
    assert re.search(rf"(?m)^  {name} +\w.*[^.]\.$", succeeds("--help").out)
    for parameter in command.params:
        assert parameter.help
        assert parameter.param_type_name == "argument" or parameter.opts[0] in text
    examples = text.partition("\nExamples:\n")[2].splitlines()
    assert examples
    for words in map(shlex.split, examples):
        assert words[:2] == ["regard", name]
        given = command.make_context(name, words[2:]).params
        for model in given.get("models") or () if name != "bench" else ():
            check_name(model, given["task"] or "translation")
        for spec in filter(None, map(given.get, ["spec", "attention"])):
            as_spec(spec)


def test_every_flag_that_a_message_names_exists():
    flags = {"--help", "--version", "--nproc-per-node", "--upgrade"}  # Of torchrun and pip too.
    for command in PROGRAM.commands.values():
        flags.update(*(parameter.opts + parameter.secondary_opts for parameter in command.params))
    for file in Path(regard.__file__).parent.rglob("*.py"):
        source = file.read_text("utf-8")
        for node in ast.walk(ast.parse(source)) if re.search("--[a-z]", source) else ():
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                named = re.findall(r"(?:^|[ `])(--[a-z][\w-]*\w)(?![\w:-])", node.value)
                assert set(named) <= flags, file


def test_the_page_of_commands_and_the_names_for_completion_are_current():
    script = runpy.run_path(Path(__file__).parents[2] / "scripts" / "commands.py")
    for path, content in script["FILES"].items():
        assert path.read_text("utf-8") == content(), "Run `make catalogue`."
