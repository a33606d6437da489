import errno
import gzip
import io
import os
import shutil
import sys
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

from regard import RegardWarning
from regard.data.cache import Entry, cached
from regard.data.vocabulary import Vocabulary
from regard.errors import warn
from regard.tasks import saved
from regard.tasks.language.task import Language
from regard.tasks.options import Options
from regard.tasks.translation.task import Translation
from tests.workbench import write_pairs

pytestmark = pytest.mark.filterwarnings("error")
each_task = pytest.mark.parametrize("task", [Translation, Language])


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REGARD_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("regard.data.cache._SMALLEST", 10)
    return tmp_path / "cache"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "text").write_text("ten letters or more")
    return tmp_path / "text"


@pytest.fixture
def make():
    return mock.Mock(return_value=Entry({"x": np.arange(99), "none": np.arange(0)}, {"n": 1}))


def fetch(file, make, settings=None):
    entry = cached({"data": [file]}, settings, make)
    assert entry.notes == {"n": 1}
    assert {k: x.tolist() for k, x in entry.arrays.items()} == {"x": [*range(99)], "none": []}
    return make.call_count


def used(task, out):
    """All that training takes from a corpus."""
    task.furnish(out, None)
    batch = task.objective(mock.Mock(context=16)).batch(400, 1)
    tokens = batch.target if isinstance(task, Translation) else batch.targets
    return task.fingerprint, task.terms, tokens.tolist(), int(saved.read_hashes(out).sum())


def test_an_entry_is_made_once_for_each_content_and_settings(file, make, tmp_path):
    assert [fetch(file, make), fetch(file, make), fetch(file, make, "other")] == [1, 1, 2]
    (tmp_path / "moved").mkdir()
    file = file.rename(tmp_path / "moved" / "text")
    assert fetch(file, make) == 2
    before = file.stat()
    file.write_text("ten letters or MORE")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fetch(file, make) == 3


def test_a_tiny_corpus_leaves_nothing(file, make, cache):
    file.write_text("tiny")
    assert fetch(file, make) == 1 and not cache.exists()


def test_notices_are_given_again_and_name_the_present_place(file, make, tmp_path):
    make.side_effect = lambda: warn(f"{file} is odd") or mock.DEFAULT
    for calls in (1, 1, 2):
        if calls == 2:
            (tmp_path / "moved").mkdir()
            file = file.rename(tmp_path / "moved" / "text")
        with pytest.warns(RegardWarning) as notices:
            assert fetch(file, make) == calls
        assert [str(notice.message) for notice in notices] == [f"{file} is odd"]


@pytest.mark.parametrize("name", ["x.npy", "notes.json", "checksums.json"])
@pytest.mark.parametrize("damage", ["flipped", "cut", "lost"])
def test_a_damaged_entry_is_made_again(file, make, cache, name, damage):
    fetch(file, make)
    (path,) = cache.glob(f"*/*/{name}")
    data = path.read_bytes()
    path.unlink()
    if damage != "lost":
        path.write_bytes(data[:-2] + bytes([data[-2] ^ 1, data[-1]]) * (damage == "flipped"))
    assert [fetch(file, make), fetch(file, make)] == [2, 2]


def test_a_half_written_entry_is_cleared_away(file, make, cache):
    fetch(file, make)
    (path,) = cache.glob("*/*/x.npy")
    path.parent.rename(path.parent.with_suffix(".partial"))
    assert fetch(file, make) == 2 and not list(cache.glob("*/*.partial"))


def test_a_file_that_changes_while_it_is_read_is_not_kept(file, make, cache):
    make.side_effect = lambda: file.write_text("other letters") and mock.DEFAULT
    fetch(file, make)
    assert not list(cache.rglob("*.npy"))


def test_of_those_that_start_together_one_makes_the_entry(file, make):
    second = threading.Barrier(2)

    def wait_for_a_second_maker():
        with pytest.raises(threading.BrokenBarrierError):
            second.wait(0.3)
        return mock.DEFAULT

    make.side_effect = wait_for_a_second_maker
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: fetch(file, make), range(3))) == [1, 1, 1]


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(errno.ENOSPC, "No space left"), "No space left"),
        (OSError("122400 requested and 10176 written"), "no room"),
    ],
)
def test_a_full_disk_costs_only_the_entry(file, make, cache, monkeypatch, error, cause):
    monkeypatch.setattr(np, "save", mock.Mock(side_effect=error))
    with pytest.warns(RegardWarning, match=f"{cause}.*REGARD_CACHE"):
        fetch(file, make)
    assert not [path for path in cache.glob("*/*") if path.is_dir()]


@each_task
def test_a_corpus_is_the_same_however_it_is_kept(task, corpus, tmp_path, monkeypatch, request):
    options = Options(data=shutil.copy(corpus, tmp_path / "pairs.txt"))
    first = task(options, [])
    expected = used(first, tmp_path)
    with mock.patch.object(Vocabulary, "encode", side_effect=AssertionError):
        again = task(options, [])
        assert (used(again, tmp_path), again.summary) == (expected, first.summary)

    request.getfixturevalue("small_blocks")
    monkeypatch.setattr("regard.data.sources._BLOCK", 99)
    monkeypatch.setenv("REGARD_CACHE", str(corpus / "not a folder"))
    packed = io.BytesIO(gzip.compress(corpus.read_bytes()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(packed))
    with pytest.warns(RegardWarning, match="Could not keep the tokens"):
        assert used(task(Options(data="-"), []), tmp_path) == expected


@pytest.mark.parametrize(
    ("task", "changes"),
    [
        (Translation, {"columns": "2,1", "split": "99,5,5", "vocabulary": 300, "max_length": 15}),
        (
            Language,
            {"documents": "lines", "split": "999,9,9", "vocabulary": 300, "tokens": "subwords"},
        ),
    ],
)
def test_no_setting_gets_the_entry_of_another(task, changes, corpus, pairs, tmp_path):
    few = write_pairs(tmp_path / "few.tsv", pairs[:9])
    each = [{}, {"test": few}, {"valid": few}, *({k: v} for k, v in changes.items())]
    with warnings.catch_warnings(action="ignore", category=RegardWarning):
        made = [task(Options(data=corpus, **settings), []) for settings in each]
    assert len({repr((one.fingerprint, one.summary)) for one in made}) == len(each)


@each_task
@pytest.mark.usefixtures("small_blocks")
def test_memory_does_not_grow_with_the_corpus(task, tmp_path, monkeypatch):
    """Python's and NumPy's memory. scripts/corpus_memory.py measures the whole process."""
    monkeypatch.setattr("regard.data.sources._BLOCK", 1024)
    monkeypatch.setattr("regard.data.mapped._BLOCK", 128)
    # Columns are otherwise guessed from a thousand rows, which the smaller corpus lacks.
    peaks, columns = [], "1,2" if task is Translation else None
    for count in (30, 300, 3000):  # The first pays for what is done only once.
        lines = (f"a long enough source, {n}\tla cible {n % 99}\n" for n in range(count))
        (path := tmp_path / "pairs.gz").write_bytes(gzip.compress("".join(lines).encode()))
        options = Options(data=path, columns=columns, split=f"{count - 20},10,10", vocabulary=270)
        tracemalloc.start()
        try:
            used(task(options, []), tmp_path)
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    assert peaks[2] - peaks[1] < 8 * 2700  # One int64 for each added pair.
