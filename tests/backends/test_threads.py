"""Every family of kernels, on each instruction set, gives the same on 1, 2, 3 and 7 threads."""

import ctypes
import os
from functools import partial

import pytest
import torch

import regard
from regard.backends import dispatch
from regard.backends.convolution import convolve
from regard.backends.linear import linear
from regard.backends.native import library
from regard.core.dropout import Dropout
from tests import recurrences
from tests.backends import test_convolution, test_norms
from tests.backends.native import test_edges
from tests.backends.native.test_lowering import TERMS, Forms, together
from tests.harness import each_kernel, equal, on, qkv, threads, with_gradients


def flash(*names, queries=131, keys=200):
    forms = Forms(together(*names), queries, keys)
    return forms.results(dispatch.run, forms.leaves())


def scan(form, time, heads, dim):
    inputs = recurrences.inputs_of(form, time, batch=1, heads=heads, dim=dim, value_dim=170)
    return recurrences.outcome(regard.scan, inputs), regard.scan(**inputs)


def edges(score):
    problem = test_edges.problem(150, 200)
    return test_edges.results("native", score, *problem, dropout=Dropout.draw(0.2))


@torch.no_grad()
def product():
    return linear(torch.randn(5, 516), torch.randn(301, 516), torch.randn(301))


def norm(name):
    return with_gradients(test_norms.NORMS[name], *test_norms.inputs(2, 4, 201, 23))


def convolution():
    return test_convolution.outcome(convolve, test_convolution.floats(300, 70))


# Backward deals the keys among the threads, so the sums over keys change their order.
TO_ROUNDING = {
    "flash": flash,
    "flash-ranges": partial(flash, "causal", "stride", "key_mask", "dropout"),
    "flash-spans": partial(flash, "spans", "lse"),
    "flash-terms": partial(flash, *TERMS, "bias", "cap"),
    "flash-additive": partial(flash, "additive", queries=35),
    "flash-rows": partial(flash, "mask", queries=2, keys=1500),
}
TO_THE_BIT = {
    "decode": lambda: regard.attend(*qkv(1, 1601, heads=6, kv_heads=2, dim=24)),
    "linear": product,
    "scan": partial(scan, "by-head", 30, 5, 30),
    "scan-lone-head": partial(scan, "delta-by-channel", 30, 1, 30),
    "scan-step": partial(scan, "delta-by-head", 1, 1, 600),
    **{f"edges-{score}": partial(edges, score) for score in test_edges.SCORES},
    **{f"norm-{name}": partial(norm, name) for name in ("unit", "silu")},
    "convolution": convolution,
}
CASES = TO_ROUNDING | TO_THE_BIT
each_case = pytest.mark.parametrize("case", CASES)


def results(case, backend, count):
    torch.manual_seed(0)
    with threads(count), on(backend):
        return CASES[case]()


@each_kernel
@each_case
def test_the_number_of_threads_changes_nothing(backend, case):
    alone = results(case, backend, 1)
    for count in (2, 3, 7):
        equal(results(case, backend, count), alone, 2e-5 if case in TO_ROUNDING else 0)


@pytest.mark.skipif("REGARD_KERNELS" in os.environ, reason="qemu cannot call back into Python")
@each_case
def test_each_case_is_large_enough_to_be_shared(monkeypatch, case):
    loop = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * 3, *[ctypes.c_void_p] * 2)
    real, shares = loop(library.PARALLEL_FOR), []

    @loop
    def counting(begin, end, *rest):
        shares.append(end - begin)
        return real(begin, end, *rest)

    monkeypatch.setattr(library, "PARALLEL_FOR", ctypes.cast(counting, ctypes.c_void_p).value)
    results(case, "native", 7)
    assert max(shares, default=1) > 1
