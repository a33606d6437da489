import itertools

import pytest
import torch
from torch import nn

from regard.backends import gru
from regard.backends.native import gru as native
from tests.backends.native.guarded import GuardAllocations, guarded
from tests.harness import each_kernel, equal, on, threads, with_gradients

either = pytest.mark.parametrize("attends", [False, True])


def inputs(attends, batch=3, time=4, dim=5, keys=6, hidden=7, width=3):
    """The float tensors, and the mask. The first row has no key, and hidden keys hold NaN."""
    shapes = [(batch, time, 3 * dim), (batch, dim), (3 * dim, dim), (3 * dim,)]
    if attends:
        shapes += (hidden, dim), (3 * dim, width), (batch, keys, hidden), (batch, keys, width)
        shapes += [(hidden,)]
    x = [torch.randn(shape) for shape in shapes]
    for matrix in (x[2], *x[4:6], *x[8:]):
        matrix /= matrix.shape[-1] ** 0.5
    mask = (torch.rand(batch, keys) < 0.7) & (torch.arange(batch) > 0)[:, None]
    for of_keys in x[6:8]:
        of_keys[~mask] = torch.nan
    return x, mask


def joined(run, mask, results=slice(None)):
    def function(*x):
        return torch.cat(run(*x[:4], gru.Source(*x[4:], mask) if x[4:] else None)[results], -1)

    return function


def equals_reference(x, mask, results=slice(None)):
    found = with_gradients(joined(gru.run, mask, results), *x)
    equal(found, with_gradients(joined(gru.reference, mask, results), *(t.double() for t in x)))
    return found


def test_the_reference_is_pytorchs_gru():
    layer, x, first = nn.GRU(3, 5, batch_first=True), torch.randn(2, 4, 3), torch.randn(2, 5)
    shares = x @ layer.weight_ih_l0.T + layer.bias_ih_l0
    steps = gru.reference(shares, first, layer.weight_hh_l0, layer.bias_hh_l0)
    equal(steps.states, layer(x, first[None])[0])


@each_kernel
@either
@pytest.mark.parametrize(
    "sizes",
    [(2, 1, 1, 1, 1, 1), (3, 4, 5, 6, 7, 3), (75, 3, 32, 17, 16, 48), (7, 5, 261, 33, 70, 9)],
)
def test_the_kernel_equals_the_reference(backend, attends, sizes):
    x, mask = inputs(attends, *sizes)
    with on(backend):
        found = equals_reference(x, mask)
        assert torch.equal(joined(gru.run, mask)(*x), found[0])


@pytest.mark.parametrize("result", [0, 1], ids=["states", "contexts"])
def test_either_result_may_go_unused(result):
    def only(run):
        return lambda *x: run(*x[:4], gru.Source(*x[4:], mask))[result].sum(-1)

    x, mask = inputs(True)
    equal(with_gradients(only(gru.run), *x), with_gradients(only(gru.reference), *x))


def test_tensors_may_have_any_strides():
    x, mask = inputs(True)
    equals_reference(
        [t.transpose(0, -1).contiguous().transpose(0, -1) for t in x], mask.T.clone().T
    )
    equals_reference([torch.cat([t, t], -1)[..., : t.shape[-1]] for t in x], mask)


def test_saturated_gates_and_steep_scores_stay_finite():
    x, mask = inputs(True)
    x[0] *= 1e4
    x[8] *= 1e3
    found = with_gradients(joined(gru.run, mask), *x)
    equal(found[0], joined(gru.reference, mask)(*x), 1e-3)
    assert all(t.isfinite().all() for t in found)


@either
def test_each_row_has_the_same_bits_at_any_thread_count(attends):
    x, mask = inputs(attends, batch=41, time=6, dim=40)
    runs = []
    for count in (1, 3, 3):
        with threads(count):
            runs.append(with_gradients(joined(gru.run, mask), *x))
    equal(runs[0], runs[1])
    equal(runs[0][:3], runs[1][:3], 0)
    equal(runs[1], runs[2], 0)


@either
def test_second_derivatives_equal_the_references(attends):
    def twice(run):
        leaves = [t.clone().requires_grad_() for t in x]
        y = joined(run, mask)(*leaves).sin().sum()
        first = torch.autograd.grad(y, leaves, create_graph=True)
        return torch.autograd.grad(sum(g.square().sum() for g in first), leaves)

    x, mask = inputs(attends)
    equal(twice(gru.run), twice(gru.reference), 1e-3)


@pytest.mark.parametrize("wrong", range(9))
def test_shapes_that_disagree_never_reach_the_kernel(wrong):
    x, mask = inputs(True)
    x[wrong] = x[wrong][1:]
    with pytest.raises(ValueError, match="must have shapes"):
        joined(gru.run, mask)(*x)


def arguments(attends, *sizes):
    x, mask = inputs(attends, *sizes)
    given = [t.nan_to_num() for t in x] + ([mask] if attends else [None] * 6)
    found = native.forward(*given, True)
    return [*given, True], [*given, *found, found[0].cos(), found[1].cos()]


@pytest.mark.pitfall("D10")
@either
def test_the_operators_pass_opcheck(attends):
    for operator, given in zip((native.forward, native.backward), arguments(attends), strict=True):
        assert set(torch.library.opcheck(operator, tuple(given)).values()) == {"SUCCESS"}


@each_kernel
@either
def test_tensors_may_touch_an_unreadable_page(backend, attends):
    for at_end, sizes in itertools.product([False, True], [(), (7, 2, 23, 17, 65, 19)]):
        passes = native._forward, native._backward
        for run, given in zip(passes, arguments(attends, *sizes), strict=True):
            expected, placed = run(*given), [guarded(x, at_end) for x in given]
            with on(backend), GuardAllocations(at_end) as mode:
                found = run(*placed)
            assert all(x.data_ptr() in mode.addresses for x in found)
            equal(found, expected)
