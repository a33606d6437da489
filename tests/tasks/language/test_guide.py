import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from regard.models.architecture import Scale
from regard.tasks.language.terms import Terms
from tests.workbench import succeeds

GUIDE = (Path(__file__).parents[3] / "docs" / "language.md").read_text("utf-8")


def example(language):
    return re.search(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)[1]


@pytest.fixture(autouse=True)
def with_two_books_and_little_time(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("book.txt", "sequel.txt"):
        Path(name).write_text(text.read_text("utf-8")[:800], "utf-8")
    settle, little = Terms.settle, {"steps": 1, "batch_size": 2, "scale": Scale(16, 1, 0.0, 24)}
    monkeypatch.setattr(Terms, "settle", lambda *given: replace(settle(*given), **little))


def test_the_commands_of_the_guide_run():
    outputs = [succeeds(*shlex.split(line)[1:]).out for line in example("sh").splitlines()]
    trained, generated, evaluated, compared = outputs
    assert "Run: runs/book" in trained
    assert generated.startswith("Once upon")
    assert "tokens in windows of 64" in evaluated
    assert "report.html" in compared


def test_the_python_of_the_guide_runs():
    names = {}
    exec(example("python"), names)
    (weights,) = names["maps"].values()
    assert weights.shape[2] == len(names["logits"]) == len("Once upon a time")
