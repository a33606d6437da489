import sys

import pytest

from regard import RegardError
from regard.studies.bench.cases import translate
from regard.studies.bench.cases.generate import Generating
from regard.studies.bench.cases.translate import Sentences, Translating
from tests.published import LLAMA, T5, real
from tests.races import entrants, once
from tests.workbench import write_lines


@pytest.fixture(scope="module")
def sentences(tmp_path_factory):
    real(T5)
    english, french = (tmp_path_factory.mktemp("bench") / name for name in ("en", "fr"))
    write_lines(english, ["The cat is very black.", "Thank you.", "It rains.", "Unread."])
    write_lines(french, ["Le chat est très noir.", "Merci.", "Il pleut.", "Non lu."])
    return Sentences.read([str(english), str(french)], 3, batch_size=2)


def test_greedy_search_gives_the_same_tokens_in_every_program(sentences):
    timed = once(Translating(sentences, beam=1))
    ours, *peers = timed["entrants"]
    assert "transformers" in entrants(timed) and timed["backend"] == "native"
    assert ours["facts"]["bleu"] > 30 and timed["bytes"] > 4 * 150e6
    for peer in peers:
        assert (peer["facts"]["same_lines"], peer["facts"]["bleu"]) == (1, ours["facts"]["bleu"])


def test_int8_is_timed_beside_our_float32_and_a_missing_peer_is_skipped(sentences, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    timed = once(Translating(sentences, beam=4, int8=True))
    assert list(entrants(timed)) == ["regard", "regard, float32"]
    assert all(entrant["facts"]["bleu"] > 30 for entrant in timed["entrants"])
    assert "pip install ctranslate2" in timed["skipped"]["CTranslate2"]


def test_a_peer_that_writes_something_else_is_not_timed(sentences, monkeypatch):
    monkeypatch.setitem(translate.PEERS, "transformers", lambda *_: lambda rows, *_: rows)
    with pytest.raises(RegardError, match=r"transformers and regard .* agree on only \d%"):
        Translating(sentences, beam=4).race()


def test_blank_lines_are_passed_over(tmp_path):
    write_lines(tmp_path / "en", ["One.", " ", "Two.", "Three."])
    assert Sentences.read([str(tmp_path / "en")], 2, 1).sources == ["One.", "Two."]


def test_generating_gives_transformers_logits_and_tokens():
    real(LLAMA)
    theirs = entrants(once(Generating(tokens=3)))["transformers"]
    assert theirs["error"] < 1e-4 and theirs["facts"]["same_tokens"] == 1
