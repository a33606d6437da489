"""The sampler never backtracks, so each noun must leave it a way forward at every size."""

from regard.data.grammar import frames
from regard.data.grammar import lexicon as lex

SIZES = range(1, 23)


def test_every_noun_takes_an_adjective_on_each_side():
    for noun in lex.NOUNS.values():
        assert frames.usage(noun).before, noun
        assert frames.usage(noun).after, noun


def test_every_noun_heads_an_object_relative_of_every_size():
    for noun in lex.NOUNS.values():
        assert all(frames.frames_with_object(noun, size) for size in SIZES), noun


def test_every_subject_has_a_predicate_of_every_size():
    for noun in (*frames.ANIMATE.nouns, lex.HE, lex.SHE):
        assert all(frames.frames_with_subject(noun, size) for size in SIZES), noun
    for noun in frames.THING.nouns:  # Nothing is shorter than "is on the table".
        assert all(frames.frames_with_subject(noun, size) for size in SIZES[3:]), noun


def test_rival_adjectives_are_kept_apart_unless_none_would_be_left():
    bad, delicious, fresh = (lex.ADJECTIVES[word] for word in ("bad", "delicious", "fresh"))
    assert frames.compatible((delicious, fresh), bad) == (fresh,)
    assert frames.compatible((delicious,), bad) == (delicious,)
