import re
import sys
from types import SimpleNamespace

import pytest

import regard
from tests.kept.commands import KEPT
from tests.workbench import succeeds, write_lines

pytestmark = pytest.mark.filterwarnings("ignore:.*length cap")


def test_a_pipe_is_answered_before_its_next_line_is_read(run, monkeypatch):
    lines, answered = [b"The cat sleeps.\n", b"\n", b"A dog.\n", b""], []

    def read1(size):
        answered.append(sys.stdout.buffer.getvalue().count(b"\n"))
        return lines.pop(0)

    buffer = SimpleNamespace(read=None, read1=read1)
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=buffer, isatty=lambda: False))
    succeeds("translate", run, "--beam", 1)
    assert answered == [0, 1, 2, 3]


@pytest.mark.pitfall("G1", "T7")
def test_a_file_read_in_groups_gives_the_same_lines_and_one_notice(run, tmp_path, monkeypatch):
    monkeypatch.setattr("regard.studies.translate._BATCHES", 1)
    monkeypatch.setattr("regard.tasks.translation.search.Searcher.cap", lambda self, source: 2)
    lines = ["The cat sleeps.", "", *(f"My {n} sisters see the dog." for n in range(6))]
    flags = "--input", write_lines(tmp_path / "in", lines), "--batch-size", 2, "--beam", 1
    done = succeeds("translate", run, *flags)
    assert done.out.splitlines() == regard.load(run).translate(lines, beam=1)
    assert re.findall("translation of (.*), which", done.err) == ["lines 1, 3, 4, 5, 6 and 2 more"]


def test_predict_in_groups_gives_the_same_rows_and_one_notice(tmp_path, monkeypatch):
    lines = write_lines(tmp_path / "in", ["A dog.", "", "Un chat " * 300, "Oui.", "dog " * 400])
    words = "predict", KEPT / "sentiment", "--input", lines, "--batch-size", 1
    whole = succeeds(*words)
    monkeypatch.setattr("regard.tasks.sentiment.trained._BATCHES", 2)
    monkeypatch.setattr("regard.data.labelled._TELLING", 1)
    assert succeeds(*words) == whole
    assert (whole.out.count("\n"), re.findall("cut (.*) short", whole.err)) == (5, ["texts 3, 5"])
