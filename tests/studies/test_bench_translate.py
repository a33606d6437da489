import json
import sys

import pytest

from regard.studies.bench import translate
from tests.published import T5, real
from tests.workbench import refusal, succeeds, write_lines


@pytest.fixture
def data(tmp_path):
    real(T5)
    write_lines(tmp_path / "en", ["The cat is black.", "", "Thank you.", "It rains.", "Unread."])
    return "bench", "translate", "--data", tmp_path / "en", "--lines", 3, "--batch-size", 2


def test_greedy_search_gives_the_same_tokens_in_every_program(data):
    found = json.loads(succeeds(*data, "--json").out)
    programs = [name for name in ("regard", *translate.PEERS) if name not in found["skipped"]]
    assert "transformers" in programs and (found["lines"], found["backend"]) == (3, "native")
    same = {(r["beam"], r["program"]): r["same_lines"] for r in found["results"]}
    assert all(same[1, program] == 3 and same[4, program] for program in programs)
    assert all(r["tokens"] > 6 and r["seconds"] > 0 for r in found["results"])


def test_a_peer_that_differs_is_counted_and_a_missing_one_is_skipped(data, monkeypatch):
    silent = translate.Engine("transformers", "0", lambda sources, *_: [[] for _ in sources])
    monkeypatch.setitem(translate.PEERS, "transformers", lambda *_: silent)
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    out = " ".join(succeeds(*data).out.split())
    assert "0 of 3" in out and "Skipped CTranslate2" in out and "pip install ctranslate2" in out


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("translate --dim 8", "takes no --dim. Use regard bench scaling"),
        ("decode --lines 8", "takes no --lines. Use regard bench translate"),
        ("scaling --data blank", "takes no --data"),
        ("translate --lines 0", "lines must be"),
        ("translate --data blank", "has no text"),
    ],
)
def test_a_mistake_is_refused(line, reason, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "blank", ["", " "])
    assert reason in refusal("bench", *line.split())
