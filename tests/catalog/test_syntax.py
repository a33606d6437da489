import re

import pytest

from regard import RegardError
from regard.catalog.syntax import Sum, Term, parse_model, parse_spec


def word(name):
    return Sum((Term(name),))


def test_arguments_are_numbers_words_lists_and_specs():
    parsed = parse_spec(" Hybrid(kimi-delta + rope, KV-heads=2, at=[-1.5e-3, .5, [yarn]],)+none ")
    arguments = (
        (None, Sum((Term("kimi-delta"), Term("rope")))),
        ("kv_heads", 2),
        ("at", (-0.0015, 0.5, (word("yarn"),))),
    )
    assert parsed == Sum((Term("hybrid", arguments), Term("none")))


def test_a_model_is_an_architecture_with_an_optional_spec():
    assert parse_model("gru") == (Term("gru"), None)
    assert parse_model("transformer(layers=2):rope") == (
        Term("transformer", (("layers", 2),)),
        word("rope"),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a name at its end"),
        ("rope +", "a name at its end"),
        ("+ rope", "a name at character 1"),
        ("rope none", "'+' or the end at character 6, not 'none'"),
        ("rope(4", "',' or ')' at its end"),
        ("rope(base=)", "a name at character 11"),
        ("rope(1=2)", "an argument's name"),
        ("rope([1)", "',' or ']'"),
        ("gru:rope", "not ':'"),
        ("ropé", "not 'é'"),
        ("__import__('os')", "character 12"),
        pytest.param("a(" * 500, "at most 16 levels", id="deep"),
        pytest.param("a+" * 3000, "4,000 characters", id="long"),
    ],
)
def test_an_error_says_what_was_expected_and_where(text, message):
    with pytest.raises(RegardError, match=re.escape(message)):
        parse_spec(text)


@pytest.mark.parametrize("text", ["gru:", ":rope", "gru:rope:none", "gru + lstm"])
def test_a_malformed_model_is_refused(text):
    with pytest.raises(RegardError, match="Cannot read"):
        parse_model(text)
