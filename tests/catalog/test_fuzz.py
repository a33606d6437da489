"""Any spec or model's name gives a result or a RegardError, and absurd ones are refused at once."""

import re
from contextlib import suppress
from dataclasses import fields

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

import regard
from regard import RegardError
from regard.catalog.specs import as_spec
from regard.models.architecture import Scale
from regard.models.names import ARCHITECTURES, count_parameters, resolve

pytestmark = pytest.mark.filterwarnings("ignore::regard.RegardWarning")

PARTS = [entry.part for entry in regard.mechanisms()]
KINDS = [kind for kinds in ARCHITECTURES.values() for kind in kinds.values()]
SHAPES = {
    "image": {"inputs": (3, 8, 8), "outputs": 3},
    "video": {"inputs": (3, 4, 8, 8), "outputs": 3},
    "graph": {"inputs": (5,), "outputs": 3},
    "forecast": {"inputs": (32, 2), "outputs": 4},
    "sentiment": {"outputs": 2},
}
ODD = f"0 -1 1.5 1e-300 1e300 1e999 {2**31 + 1} {2**63} {10**30} nan true false x yarn none".split()
ODD += ["[]", "[2]", "[3, 3]", "[[1], x]", f"[{2**63}, 2]"]
PIECES = [*"()[]+,=:. -é\0\n", *ODD, "rope", "hybrid", "gpt", "transformer", "scale", "layers"]


@st.composite
def terms(draw, owners, inner):
    owner = draw(st.sampled_from(owners))
    names = [field.name for field in fields(owner)] or ["x"]
    named = draw(st.lists(st.sampled_from(names), max_size=min(len(fields(owner)), 2), unique=True))
    values = st.sampled_from("12348") | st.sampled_from(ODD) | inner
    return f"{owner.name}({', '.join(f'{name}={draw(values)}' for name in named)})"


def sums(inner):
    return st.lists(terms(PARTS, inner), min_size=1, max_size=3).map(" + ".join)


specs = sums(sums(st.nothing()))
specs |= st.builds("hybrid({}, {})".format, specs, specs)
noise = st.text(max_size=12) | st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@settings(max_examples=300)
@given(noise | st.builds("{0.name}({1})".format, st.sampled_from(PARTS + KINDS), noise))
def test_any_text_is_read_or_refused_with_a_message(text):
    with suppress(RegardError):
        resolve(text)
    try:
        spec = as_spec(text)
    except RegardError:
        return
    assert as_spec(str(spec)) == spec


@settings(max_examples=150)
@given(specs)
@example("linformer + graphormer")
def test_a_spec_with_odd_arguments_gives_a_layer_that_its_own_text_rebuilds(text):
    try:
        layer = regard.Attention(text, 16, 2)
    except RegardError:
        return
    assert as_spec(str(as_spec(text))) == as_spec(text)
    assert regard.Attention(layer.spec, 16, 2).spec == layer.spec
    x = torch.randn(1, 9, 16)
    with suppress(RegardError):
        assert layer(x, x if layer.mechanism.roles() == ["cross"] else None).shape[:2] == (1, 9)


@settings(max_examples=100)
@given(st.sampled_from(KINDS), st.data())
def test_a_name_with_odd_settings_gives_a_model_that_its_own_name_rebuilds(kind, data):
    name = data.draw(terms([kind], specs)) + data.draw(st.just("") | specs.map(":{}".format))
    scale = Scale(16, 2, **SHAPES.get(kind.task, {}))
    try:
        resolved = resolve(name, scale, kind.task)
        size = count_parameters(resolved, 50)
    except RegardError:
        return
    assert count_parameters(resolve(str(resolved), scale, kind.task), 50) == size


@pytest.mark.parametrize("part", [part for part in PARTS if fields(part)], ids=lambda p: p.name)
def test_a_huge_argument_is_refused_or_costs_nothing(part):
    x = torch.randn(1, 9, 16)
    for field in fields(part):
        for huge in (2**31 + 1, 10**30):
            with suppress(RegardError):
                layer = regard.Attention(f"{part.name}({field.name}={huge})", 16, 2)
                assert layer(x, x if part().uses == "cross" else None).shape[:2] == (1, 9)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gpt:latent(rank=65537)", "rank must be 65,536 or less"),
        ("gpt:learned(20000000)", "positions must be 16,777,216 or less"),
        ("gpt:linformer(65536, 65536)", "positions must be 16,384 or less"),
        ("gpt:lsh(rounds=1025)", "rounds must be 1,024 or less"),
        ("gpt(layers=1025)", "layers must be 1,024 or less"),
        ("gpt(dim=1000000000000)", "dim must be 16,777,216 or less"),
        ("gpt:top-k(" + "9" * 41 + ")", "may have 40 characters"),
        ("gpt:" + " + ".join(["longformer"] * 5), "names longformer 5 times"),
        ("gpt:" + "hybrid(" * 4 + ")" * 4, "nest 3 deep at most"),
    ],
    ids=lambda text: text[:24],
)
def test_each_limit_is_named(name, message):
    with pytest.raises(RegardError, match=re.escape(message)):
        resolve(name, task="language")


def test_the_limits_leave_room_for_the_largest_published_models():
    name = "gpt(layers=126, dim=16384, heads=128, hidden=73728, context=10000000):rope-scaling"
    assert resolve(name, task="language").layers == 126
