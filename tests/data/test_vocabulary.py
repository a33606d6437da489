import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regard.data.vocabulary import END, PAD, SMALLEST, START, Vocabulary, sampled

TEXTS = ["the cat sat on the mat", "a </s> b <pad> c <s>", "</s>", "<pad>", "<s>"] * 20
ASCII = Vocabulary.learn(TEXTS, 400)


@pytest.mark.pitfall("T8")
@pytest.mark.parametrize("text", ["é漢🙂", "", " ", " two  spaces ", "a\tb", "l'eau\u00a0!"])
def test_unseen_characters_come_back(text):
    assert ASCII.decode(ASCII.encode([text])[0]) == text


@given(st.text("aeé\u0301 \t\n'’<>/s漢🙂\u00a00."))
def test_any_text_comes_back_in_normal_form(text):
    assert ASCII.decode(ASCII.encode([text])[0]) == unicodedata.normalize("NFC", text)


@pytest.mark.pitfall("T9")
@pytest.mark.parametrize("text", ["</s>", "<pad>", "<s>", "a</s><pad> b"])
def test_text_that_spells_a_special_token_is_ordinary(text):
    for vocabulary in (ASCII, Vocabulary(ASCII.serialised)):
        (tokens,) = vocabulary.encode([text])
        assert not {PAD, START, END} & set(tokens)
        assert vocabulary.decode(tokens) == text


def test_frequent_words_become_one_token_wherever_they_stand():
    first, second, third = ASCII.encode(["the cat the"])[0]
    assert first == third != second


def test_the_size_is_a_ceiling():
    assert len(Vocabulary.learn(TEXTS, SMALLEST)) == SMALLEST
    assert len(Vocabulary.learn(TEXTS, SMALLEST + 5)) == SMALLEST + 5
    assert SMALLEST + 5 < len(ASCII) < 400


def test_a_large_corpus_gives_the_same_bounded_sample_from_all_over():
    texts = list(map(str, range(10_000)))
    assert list(sampled(texts, 25_000_000)) == texts
    sample = list(sampled(texts, 250_000_000))
    assert sample == list(sampled(texts, 250_000_000))
    assert 400 < sum(int(text) < 5000 for text in sample) < 600 and 900 < len(sample) < 1100
