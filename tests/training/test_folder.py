import pytest
from filelock import FileLock

from regard import RegardError
from regard.studies.outcome import folder_name
from regard.training import folder, lock
from tests.workbench import contents

SETTINGS = {"kind": "run", "task": "recall", "model": "gru", "resolved": "gru", "data": "abc"}
SETTINGS |= {"terms": {"steps": 4, "lr": 0.1}, "recipe": {"lr": 0.1}, "from_weights": "12"}


def claim(path, **changes):
    with folder.claim(path, SETTINGS | changes):
        return folder.read_settings(path)


def test_the_same_work_may_claim_its_folder_again(tmp_path):
    assert claim(tmp_path / "a" / "b") == claim(tmp_path / "a" / "b") == {"format": 1, **SETTINGS}


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"terms": {"steps": 5}}, "steps is 4, not 5"),
        ({"terms": {"steps": 4, "lr": 0.2}}, "lr is 0.1, not 0.2"),
        ({"from_weights": None}, "from_weights is 12, not None"),
        ({"terms": SETTINGS["terms"] | {"later": 1}}, "later is None, not 1"),
        ({"kind": "comparison"}, "it is a run"),
        ({"task": "language", "data": "xyz"}, "for the recall task, not for language"),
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


def test_a_lock_that_its_holder_has_just_removed_lets_no_second_writer_in(tmp_path, monkeypatch):
    def overtaken(path, **options):
        path.unlink()
        return FileLock(path, **options)

    monkeypatch.setattr(lock, "FileLock", overtaken)
    with pytest.raises(RegardError, match="Another process"):
        claim(tmp_path)


def test_a_folder_that_got_nothing_is_not_left_behind(tmp_path):
    with lock.locked(tmp_path / "a" / "b"):
        pass
    assert not list(tmp_path.iterdir())


def test_a_setting_that_a_later_release_adds_leaves_old_runs_as_they_are(tmp_path):
    later = {"terms": SETTINGS["terms"] | {"later": None}, "other": None}
    assert claim(tmp_path) == claim(tmp_path, **later)
    assert folder_name("gru", SETTINGS) == folder_name("gru", SETTINGS | later)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / folder.SETTINGS).write_text('{"format": 99}')
    with pytest.raises(RegardError, match="Upgrade"):
        folder.read_settings(tmp_path)
