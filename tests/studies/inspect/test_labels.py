import pytest
from hypothesis import given
from hypothesis import strategies as st

from regard.data.vocabulary import END, START, Vocabulary
from regard.studies.inspect.labels import Spelt
from tests.published import BERT, GPT2, T5, real

BYTES = Vocabulary.of_characters(["a"])


def tokens_of(text, vocabulary=BYTES):
    return Spelt(vocabulary).tokens(vocabulary.encode([text])[0])


@pytest.mark.pitfall("V3")
def test_each_byte_of_a_character_is_labelled_with_the_character():
    tokens = tokens_of("é漢🙂")
    assert tokens.labels == [
        *("é(1/2)", "é(2/2)", "漢(1/3)", "漢(2/3)", "漢(3/3)"),
        *("🙂(1/4)", "🙂(2/4)", "🙂(3/4)", "🙂(4/4)"),
    ]
    assert (tokens.words, tokens.word_of) == (["é", "漢", "🙂"], [0, 0, 1, 1, 1, 2, 2, 2, 2])


@pytest.mark.pitfall("V3")
def test_white_space_and_control_codes_can_be_seen():
    assert tokens_of("a \t\n\x1b").labels == ["a", "␣", "⇥", "↵", "\\x1b"]
    assert tokens_of("\u202e").words == ["\\u202e"]


@pytest.mark.pitfall("V3")
def test_bytes_that_make_no_character_are_hex_and_special_tokens_have_their_names():
    first, _ = BYTES.encode(["é"])[0]
    tokens = Spelt(BYTES).tokens([START, first, END])
    assert tokens.labels == tokens.words == ["<s>", "\\xc3", "</s>"]
    assert tokens.special == [True, False, True]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("it didn't, 'no' 42.", ["it", "didn't", ",", "'", "no", "'", "42", "."]),
        ("a  b\tc", ["a", "␣", "b", "⇥", "c"]),
        ("हिंदी 漢字", ["हिंदी", "漢", "字"]),
    ],
)
def test_words_end_at_spaces_and_signs(text, words):
    assert tokens_of(text).words == words


@pytest.mark.pitfall("V3")
@given(st.lists(st.integers(0, len(BYTES) - 1), min_size=1, max_size=12))
def test_any_tokens_get_one_visible_label_each_and_words_in_order(ids):
    tokens = Spelt(BYTES).tokens(ids)
    assert len(tokens.labels) == len(tokens.word_of) == len(ids)
    assert all(text.strip() and text.isprintable() for text in tokens.labels + tokens.words)
    assert list(dict.fromkeys(tokens.word_of)) == list(range(len(tokens.words)))


@pytest.mark.parametrize("name", [BERT, GPT2, T5])
def test_each_kind_of_published_subword_merges_into_the_same_words(name):
    tokens = tokens_of("an unrecognisable zebu, twice.", real(name).vocabulary)
    assert tokens.words == ["an", "unrecognisable", "zebu", ",", "twice", "."]
    assert len(tokens.labels) > len(tokens.words)
