import shutil

import pytest

from tests.kept.commands import KEPT


@pytest.fixture(autouse=True)
def copies(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(KEPT, tmp_path / "kept"))
