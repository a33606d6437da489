import re
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

import regard
from regard import RegardError, parts
from regard.catalog.specs import as_spec, bind
from regard.catalog.syntax import parse_model
from regard.core.parts import Spec
from tests.harness import equal, qkv

counts, numbers = st.integers(1, 10**6), st.floats(1e-300, 1e300) | st.integers(1, 10**30)
any_part = st.one_of(
    st.sampled_from([entry.part() for entry in regard.mechanisms()]),
    st.builds(parts.SlidingWindow, counts),
    st.builds(parts.Bahdanau, st.integers(1, 2**16)),
    st.builds(parts.Cosine, numbers, st.booleans()),
    st.builds(parts.RoPE, numbers, st.just("interleaved"), counts.map(lambda n: 2 * n)),
)


@given(st.lists(any_part, min_size=1, max_size=4))
def test_a_spec_survives_its_text(chosen):
    spec = Spec(tuple(chosen))
    assert as_spec(str(spec)) == spec


def test_every_name_has_a_typed_twin():
    twins = {getattr(parts, name) for name in parts.__all__}
    assert twins == {entry.part for entry in regard.mechanisms()}
    for twin in twins:
        assert as_spec(twin.name) == as_spec(twin())


def test_a_typed_twin_acts_as_its_text():
    twin, text = parts.RoPE(base=50) + parts.SlidingWindow(3), "rope(base=50) + sliding-window(3)"
    x = qkv(9)
    assert as_spec(text) == twin
    assert hash(as_spec(text)) == hash(twin)
    equal(regard.attend(*x, twin), regard.attend(*x, text))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("bahdanua", "Did you mean bahdanau"),
        ("xyz", "Choose from: alibi, axial, bahdanau"),
        ("rope(bass=2)", "Did you mean base"),
        ("causal(1)", "takes no arguments"),
        ("sliding-window(1, 2)", "too many arguments"),
        ("sliding-window(1, window=2)", "window twice"),
        ("rope(channels=4, half)", "without a name after one with a name"),
        ("rope(layout=half + half)", "not a spec"),
        ("cosine(learned=yes)", "true or false"),
        ("cosine(1e999)", "above 0"),
        (parts.RoPE, "A spec is text"),
        (4, "A spec is text"),
    ],
)
def test_a_mistake_is_named(spec, message):
    with pytest.raises(RegardError, match=re.escape(message)):
        as_spec(spec)


def test_bind_converts_by_the_type_of_each_field():
    @dataclass
    class Settings:
        encoder: Spec | None = None
        norm: str = "pre"
        tied: bool = True

    term, _ = parse_model("model(none, norm=none, tied=false)")
    assert bind(term, Settings) == {"encoder": as_spec("none"), "norm": "none", "tied": False}
    with pytest.raises(RegardError, match="encoder must be a spec"):
        bind(parse_model("model(3)")[0], Settings)
