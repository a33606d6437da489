"""Every family of kernels, on each instruction set, gives the same on 1, 2, 3 and 7 threads."""

import ctypes
import platform
from functools import partial
from unittest import mock

import pytest
import torch

import regard
from regard.backends import dispatch, gru, product
from regard.backends.convolution import convolve
from regard.backends.int8 import Int8Linear
from regard.backends.linear import linear
from regard.backends.native import library
from regard.backends.softmax_error import softmax_error
from regard.core.dropout import Dropout
from regard.core.place import Place
from regard.layers import dropout
from regard.parts import RoPE
from tests import recurrences
from tests.backends import test_convolution, test_gru, test_norms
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
def few_rows():
    return linear(torch.randn(5, 516), torch.randn(301, 516), torch.randn(301))


@torch.no_grad()
def int8(rows):
    return Int8Linear(torch.randn(301, 516), torch.randn(301))(torch.randn(rows, 516))


@torch.no_grad()
def rotary():
    return RoPE()(torch.randn(2, 4, 99, 38), Place(torch.arange(99)[None]))


def many_rows():
    given = torch.randn(333, 70) / 4, torch.randn(45, 70), torch.randn(45)
    with mock.patch.object(product, "TUNED", library.INSTRUCTION_SETS):
        return with_gradients(linear, *given)


def recurrent(attends):
    x, mask = test_gru.inputs(attends, batch=41, time=6, dim=40)
    return with_gradients(test_gru.joined(gru.run, mask), *x)


def norm(name):
    return with_gradients(test_norms.NORMS[name], *test_norms.inputs(2, 4, 201, 23))


def convolution():
    return test_convolution.outcome(convolve, test_convolution.floats(300, 70))


# Backward deals keys or rows among the threads, so the sums over them change their order.
TO_ROUNDING = {
    "flash": flash,
    "flash-ranges": partial(flash, "causal", "stride", "key_mask", "dropout"),
    "flash-spans": partial(flash, "spans", "lse"),
    "flash-terms": partial(flash, *TERMS, "bias", "cap"),
    "flash-additive": partial(flash, "additive", queries=35),
    "flash-rows": partial(flash, "mask", queries=2, keys=1500),
    "product": many_rows,
    "gru": partial(recurrent, False),
    "gru-attending": partial(recurrent, True),
}
TO_THE_BIT = {
    "decode": lambda: regard.attend(*qkv(1, 1601, heads=6, kv_heads=2, dim=24)),
    "linear": few_rows,
    **{f"int8-{rows}": partial(int8, rows) for rows in (1, 43)},
    "rotary": rotary,
    "dropout": lambda: with_gradients(dropout.Dropout(0.3), *torch.randn(2, 301, 199)),
    "softmax-error": lambda: softmax_error(torch.randn(23, 1501), torch.arange(23), 0.9),
    "scan": partial(scan, "by-head", 30, 5, 30),
    "scan-lone-head": partial(scan, "delta-by-channel", 30, 1, 30),
    "scan-step": partial(scan, "delta-by-head", 1, 1, 600),
    **{f"edges-{score}": partial(edges, score) for score in test_edges.SCORES},
    **{f"norm-{name}": partial(norm, name) for name in ("unit", "silu")},
    "convolution": convolution,
}
CASES = TO_ROUNDING | TO_THE_BIT
EMULATED = "neon" in library.KERNELS and platform.machine() == "x86_64"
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


@pytest.mark.skipif(EMULATED, reason="qemu cannot call back into Python")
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
