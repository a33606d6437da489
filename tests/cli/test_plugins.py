import hashlib
import json
from contextlib import contextmanager
from unittest import mock

import pytest
import typer

from regard.catalog import plugins
from regard.catalog.entries import CATALOGUE
from regard.cli.commands import app
from tests.workbench import GPT, refusal, succeeds

PLUGIN = """
import regard

@regard.register("every-other")
class EveryOther(regard.Pattern):
    def allows(self, query, key):
        return (query - key) % 2 == 0
"""


@contextmanager
def forgetting_plugins():
    with mock.patch.dict(CATALOGUE), mock.patch.dict(plugins._registered):
        yield


@pytest.fixture(autouse=True)
def as_in_a_new_process():
    with forgetting_plugins():
        yield


@pytest.fixture(scope="module")
def trained(text, tmp_path_factory):
    place = tmp_path_factory.mktemp("plugin")
    (place / "mine.py").write_bytes(PLUGIN.encode())
    flags = "--data", text, "--steps", 1, "--out", place / "run", "--plugin", place / "mine.py"
    with forgetting_plugins():
        succeeds("train", "language", "-m", f"{GPT}:every-other", *flags)
    return place / "run", place / "mine.py"


def test_every_command_that_takes_a_spec_takes_a_plugin():
    for name in set(typer.main.get_command(app).commands) - {"doctor"}:
        assert "--plugin FILE" in succeeds(name, "-h").out, name


def test_a_run_records_its_plugin_and_works_with_it(trained):
    run, file = trained
    digest = hashlib.sha256(PLUGIN.encode()).hexdigest()
    stamp = {"name": "every-other", "file": "mine.py", "sha256": digest}
    assert json.loads((run / "settings.json").read_text())["plugins"] == [stamp]
    done = succeeds("generate", run, "Le", "--max-tokens", 3, "--seed", 0, "--plugin", file)
    assert done.out.startswith("Le")


def test_a_run_asks_for_its_plugin_and_never_loads_it(trained, text, monkeypatch):
    run, file = trained
    monkeypatch.chdir(file.parent)
    assert "Pass --plugin mine.py" in refusal("generate", run, "Le")
    assert "Pass --plugin mine.py" in refusal("evaluate", run, "--data", text)
    assert "every-other" not in CATALOGUE


def test_a_changed_or_missing_plugin_is_refused(trained, tmp_path):
    run, _ = trained
    (tmp_path / "mine.py").write_text(PLUGIN.replace("% 2", "% 3"))
    assert "another version" in refusal("generate", run, "Le", "--plugin", tmp_path / "mine.py")
    assert "Cannot read the plugin" in refusal("generate", run, "Le", "--plugin", tmp_path / "no")
