import pytest

from regard import RegardError
from regard.training import folder
from tests.workbench import contents

SETTINGS = {"kind": "run", "data": "abc", "terms": {"steps": 4}}


def claim(path, **changes):
    with folder.claim(path, SETTINGS | changes):
        return folder.read_settings(path)


def test_the_same_work_may_claim_its_folder_again(tmp_path):
    assert claim(tmp_path / "a" / "b") == claim(tmp_path / "a" / "b") == {"format": 1, **SETTINGS}


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"terms": {"steps": 5}}, "steps is 4, not 5"),
        ({"kind": "comparison"}, "it is a run"),
        ({"data": "xyz"}, "corpus, split or vocabulary"),
    ],
)
def test_other_work_is_refused_with_the_difference(tmp_path, changes, reason):
    claim(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(RegardError, match=reason):
        claim(tmp_path, **changes)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["results.json", "settings.json", "model.safetensors", "cost.svg"])
def test_a_file_of_the_users_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(RegardError, match=name):
        claim(tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_a_folder_has_one_writer_at_a_time(tmp_path):
    with folder.claim(tmp_path, SETTINGS), pytest.raises(RegardError, match="Another process"):
        claim(tmp_path)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / folder.SETTINGS).write_text('{"format": 99}')
    with pytest.raises(RegardError, match="Upgrade"):
        folder.read_settings(tmp_path)
