"""Calls made of plain forms, with no mechanism behind them, against the float64 reference."""

from dataclasses import dataclass, replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import regard
from regard.backends import dispatch, native, reference
from regard.backends.dispatch import watch_backends
from regard.core.call import Call
from regard.core.dropout import Dropout
from regard.core.forms import Additive, Dot, Logistic
from regard.core.sight import Sight
from regard.core.terms import ByOffset, Difference, Product, Slopes
from regard.parts import Dilated
from tests.catalog.test_pitfalls import TILED
from tests.catalogue import (
    Subject,
    any_grid,  # noqa: F401
    each_entry,
    rate,
    tokens,
)
from tests.harness import each_kernel, equal, layer_of, on, threads, with_gradients

pytestmark = pytest.mark.usefixtures("any_grid")

BATCH, HEADS, DIM = 2, 4, 7
TERMS = ["slopes", "per-head", "per-query", "per-key", "difference"]
FORMS = [*TERMS, "product", "spans", "stride", "cap", "lse", "sinks", "logistic"]
OPTIONS = ["causal", "key_mask", "mask", "bias", "dropout", "additive", "jumps"]
# What rules out what.
CLASHES = {"product": {"cap", "additive"}, "logistic": {"lse", "sinks"}, "sinks": {"lse"}}


@dataclass(frozen=True)
class Forms:
    """A random call with the named forms, as a function of the tensors that have gradients."""

    names: frozenset[str]
    queries: int
    keys: int
    radius: int = 20
    rate: int = 3
    first_position: int = 0

    def leaves(self):
        queries, keys, width = self.queries, self.keys, 2 * self.radius + 1
        shapes = {
            "q": (BATCH, HEADS, queries, DIM),
            "k": (BATCH, 2, keys, DIM),
            "v": (BATCH, 2, keys, 19),
            "additive": (HEADS, DIM),
            "bias": (1, HEADS, queries, keys),
            "per-head": (1, HEADS, 1, 2 * width + 1),
            "per-query": (BATCH, 1, queries, width),
            "per-key": (BATCH, HEADS, keys, width),
            "difference": (BATCH, HEADS, queries + keys),
            "product": (BATCH, HEADS, queries + keys, 3),
            "sinks": (HEADS,),
        }
        return {n: torch.randn(shape) for n, shape in shapes.items() if n in {*"qkv", *self.names}}

    def call(self, x):
        torch.manual_seed(2)
        has = self.names.__contains__
        return Call(
            x["q"],
            x["k"],
            x["v"],
            Additive(x["additive"]) if has("additive") else Dot(0.4),
            self._sight(),
            x.get("bias"),
            Dropout.draw(0.3 * has("dropout")),
            cap=1.5 if has("cap") else None,
            terms=tuple(self._terms(x)),
            normalize=Logistic(-2.0) if has("logistic") else None,
            sinks=x.get("sinks"),
            wants_lse=has("lse"),
        )

    def _sight(self):
        has, longest = self.names.__contains__, max(self.queries, self.keys)
        positions = self.first_position + torch.arange(longest)[None]
        if has("jumps"):  # As under padding, or in a cache that has dropped tokens.
            steps = torch.randint(9, (BATCH, longest)).where(torch.rand(longest) < 0.05, 1)
            positions = self.first_position + steps.cumsum(1)
        first = torch.randint(-5, self.keys, (BATCH, HEADS, self.queries, 3), dtype=torch.int32)
        spans = torch.stack([first, first + torch.randint_like(first, -20, 70)], dim=-1)
        return Sight(
            has("causal"),
            torch.rand(BATCH, self.keys) < 0.8 if has("key_mask") else None,
            torch.rand(1, 1, self.queries, self.keys) < 0.7 if has("mask") else None,
            (Dilated(30, self.rate),) if has("stride") else (),
            positions[:, longest - self.queries :],
            positions[:, longest - self.keys :],
            selections=(spans,) if has("spans") else (),
        )

    def _terms(self, x):
        if "slopes" in self.names:
            yield Slopes(torch.tensor([2.0, 0.5, 0.01, -0.01], dtype=x["q"].dtype))
        yield from (ByOffset(x[n], n == "per-key") for n in TERMS[1:4] if n in x)
        if "difference" in x:
            levels = x["difference"].double() + 1e6
            yield Difference(levels[..., : self.queries], levels[..., self.queries :])
        if "product" in x:
            yield Product(x["product"][:, :, : self.queries], x["product"][:1, :1, self.queries :])

    def results(self, run, leaves, order=1):
        """The output and the rows' log sums side by side, and the gradients for them."""

        def joined(*tensors):
            out, lse = run(self.call(dict(zip(leaves, tensors, strict=True))))
            return out if lse is None else torch.cat([out, lse.clamp(min=-1e3)[..., None]], 3)

        def penalty(*tensors):
            loss = joined(*tensors).sin().mean()
            gradients = torch.autograd.grad(loss, tensors, create_graph=True)
            return torch.stack([gradient.norm() for gradient in gradients])

        return with_gradients(joined if order == 1 else penalty, *leaves.values())

    def equals_reference(self, backend, order=1):
        leaves = self.leaves()
        with on(backend):
            found = self.results(dispatch.run, leaves, order)
        wide = {name: x.double() for name, x in leaves.items()}
        for result, wanted in zip(found, self.results(reference.run, wide, order), strict=True):
            size = 1 + wanted.abs().max()
            equal(result / size, wanted / size, 2e-5)


def together(*names):
    clashing = {other for name in names for other in CLASHES.get(name, ())}
    return frozenset(names) - clashing


@each_kernel
@pytest.mark.parametrize("queries", [1, 131], ids=["rows", "tiles"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_equals_the_reference(backend, queries, form):
    Forms(together(form), queries, 150).equals_reference(backend)


@each_kernel
@settings(max_examples=40)
@given(
    forms=st.sets(st.sampled_from(FORMS), min_size=1, max_size=6),
    options=st.sets(st.sampled_from(OPTIONS)),
    queries=st.integers(1, 5) | st.integers(1, 110),
    keys=st.integers(1, 150),
    radius=st.sampled_from([0, 3, 20, 70]),
    rate=st.sampled_from([2, 3, 70]),
    first_position=st.sampled_from([0, 2**32 - 2000]),
)
def test_any_forms_combine(backend, forms, options, **sizes):
    torch.manual_seed(0)
    Forms(together(*forms, *options), **sizes).equals_reference(backend)


@each_kernel
def test_spans_over_several_blocks_of_queries_and_splits_of_keys(backend):
    forms = Forms(together(*TERMS[1:], "spans", "bias", "lse", "dropout", "jumps"), 600, 200)
    with threads(3):
        forms.equals_reference(backend)


@pytest.mark.pitfall("D10")
def test_the_forms_compile_whole_at_any_length():
    torch.compiler.reset()
    layer = layer_of("t5-bias + shaw(3) + forgetting + longformer(5) + soft-cap(2) + learned-sinks")
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    for time in (17, 33):
        x = torch.randn(2, time, 16)
        with on("native"):
            equal(with_gradients(compiled, x), with_gradients(layer, x))


@pytest.mark.parametrize("more", ["lse", "sinks", "logistic"])
def test_second_derivatives_pass_through_every_form(more):
    names = together(*TERMS, "spans", "stride", "cap", "causal", "dropout", "jumps", more)
    Forms(names, 9, 12, radius=3, rate=2).equals_reference("native", order=2)


@pytest.mark.pitfall("M2")
@each_kernel
@pytest.mark.parametrize("queries", [1, 70])
@pytest.mark.parametrize("more", ["slopes", "spans", "logistic"])
def test_nan_in_masked_keys_and_their_terms_changes_nothing(backend, queries, more):
    forms = Forms(together("key_mask", "per-key", "cap", more), queries, 80)
    leaves = forms.leaves()
    real = forms.call(leaves).sight.key_mask[:, None, :, None]
    spoiled = leaves | {n: leaves[n].where(real, torch.nan) for n in ("k", "v", "per-key")}
    with on(backend):
        equal(forms.results(dispatch.run, spoiled), forms.results(dispatch.run, leaves), 1e-6)


@pytest.mark.pitfall("M8")
@each_kernel
@pytest.mark.parametrize("more", ["causal", "spans"])
def test_backward_finds_the_same_huge_scores_as_forward(backend, more):
    """Each row's weight is all on one key, so the rows' gradients for v must add up."""
    forms = Forms(together(*TERMS, more), 70, 90)
    x = {name: leaf * (1 if name == "v" else 1e5) for name, leaf in forms.leaves().items()}
    x["v"] = torch.ones_like(x["v"], requires_grad=True)
    with on(backend):
        out = dispatch.run(forms.call(x)).out
        (dv,) = torch.autograd.grad(out.sum(), x["v"])
    equal(dv.sum(), out.sum())


@each_kernel
def test_a_cap_far_above_the_scores_changes_nothing(backend):
    forms = Forms(together(), 20, 30)
    call = forms.call(forms.leaves())
    with on(backend):
        equal(dispatch.run(replace(call, cap=1e9)).out, dispatch.run(call).out, 1e-5)


def test_a_choice_of_no_spans_allows_no_key():
    forms = Forms(together("lse"), 20, 30)
    spans = torch.zeros(1, 1, 20, 0, 2, dtype=torch.int32)
    out, lse = native.run(forms.call(forms.leaves()).selecting(spans))
    assert not out.any() and (lse == -torch.inf).all()


def test_a_term_that_is_too_short_is_not_read():
    forms = Forms(together(), 20, 30)
    call = forms.call(forms.leaves()).adding(ByOffset(torch.zeros(1, 1, 19, 5)))
    with pytest.raises(RuntimeError, match="size"):
        native.run(call)


@each_entry
def test_each_entry_trains_on_the_kernel_unless_it_needs_whole_rows(name):
    subject = Subject(name, dropout=rate(name, 0.1))
    subject.layer.train()
    with watch_backends() as used:
        with_gradients(subject, tokens(20))
    assert used == {"tiled" if name in TILED else "native"}


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("entmax", "entmax needs whole rows"),
        ("shaw(values=true)", "finished weights"),
        ("transformer-xl + soft-cap", "uncapped dot product"),
    ],
)
def test_what_has_no_plain_form_is_named(spec, reason):
    with on("native"), pytest.raises(regard.RegardError, match=reason):
        layer_of(spec)(torch.randn(1, 5, 16))
