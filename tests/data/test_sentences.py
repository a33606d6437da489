import pytest
from hypothesis import given
from hypothesis import strategies as st

from regard.data.sentences import clear_sentences, cut_to_fit


@pytest.mark.parametrize(
    "sentences",
    [["It costs 3.50 now.", "Why?", "No"], ["« Oui. »", 'He said "no!"', "(So.)", "Well…", "Go."]],
)
def test_a_line_is_cut_at_sentence_ends(sentences):
    assert cut_to_fit(" ".join(sentences), lambda text: len(text) < 30) == (sentences, False)


def test_ideographic_stops_need_no_space():
    assert cut_to_fit("你好。再见！", lambda text: True) == (["你好。", "再见！"], False)


def test_a_sentence_that_cannot_fit_is_cut_between_words_and_reported():
    assert cut_to_fit("one two six ten", lambda text: len(text) < 8) == (
        ["one two", "six ten"],
        True,
    )


@given(st.text("ab .!»'。\u00a0"), st.integers(1, 9))
def test_every_piece_fits_and_no_text_is_lost(line, most):
    pieces, _ = cut_to_fit(line, lambda text: len(text) <= most)
    assert all(len(piece) <= most for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(line.split())


def test_only_a_clear_end_parts_two_sentences():
    sentences = ["Prof. Smith saw the U.S. Navy, e.g. its ships.", "Où est-il allé ?", "À Paris."]
    assert clear_sentences(" ".join(sentences)) == sentences
