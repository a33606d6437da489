"""Plugin files for tests, and the fixture that forgets them."""

import re
from pathlib import Path
from unittest import mock

import pytest

from regard.catalog import plugins

GUIDE = Path(__file__).parents[1] / "docs" / "adding-a-mechanism.md"


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)


@pytest.fixture
def in_a_new_project(tmp_path, monkeypatch):
    """A folder that holds the guide's mine.py. What a test registers is gone afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    Path("mine.py").write_text(examples("python")[0], "utf-8")
    with mock.patch.dict(plugins.CATALOGUE), mock.patch.dict(plugins._registered):
        yield


def forget():
    """As a new process would."""
    for name in list(plugins._registered):
        del plugins.CATALOGUE[name], plugins._registered[name]


def plugin(kind, *body, name="odd"):
    """Writes odd.py, in which the class's body starts at line 5."""
    head = ["import torch", "import regard", f"@regard.register({name!r})", f"class Odd({kind}):"]
    Path("odd.py").write_text("\n".join([*head, *(f"    {line}" for line in body)]), "utf-8")
    return "odd.py"
