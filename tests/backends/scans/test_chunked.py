import math

import pytest
import torch

import regard
from regard.backends.scans import chunked, stepwise
from regard.core.scan import Scan
from tests.harness import equal
from tests.recurrences import each_decaying_form, each_form, inputs_of, outcome, scanned


@each_form
@pytest.mark.parametrize(("time", "chunk"), [(1, 4), (2, 4), (47, 3), (48, 3), (49, 3), (101, 3)])
def test_it_equals_the_steps_to_rounding_however_many_chunks_are_made_at_once(form, time, chunk):
    inputs = inputs_of(form, time, heads=2, dtype=torch.float64)
    segments = (torch.rand(2, time) < 0.05).cumsum(1)
    expected = scanned("reference", inputs, segments=segments)
    equal(scanned("tiled", inputs, segments=segments, chunk=chunk), expected, 1e-10)


@each_decaying_form
def test_a_decay_to_nothing_empties_the_state(form):
    inputs = inputs_of(form, 20)
    inputs["log_decay"][:, :, [0, 7, 8, 13]] = -math.inf
    equal(scanned("tiled", inputs, chunk=8), scanned("reference", inputs))


@each_decaying_form
def test_a_steep_decay_costs_the_gentle_ones_after_it_no_accuracy(form):
    """As it would if they were found as differences of running sums."""
    inputs = inputs_of(form, 64)
    inputs["log_decay"][:, :, :32] = -100
    wide = {name: x.double() for name, x in inputs.items()}
    equal(scanned("tiled", inputs), scanned("reference", wide), 1e-5)


def test_a_rule_of_the_users_runs_as_it_does_step_by_step():
    def write(state, k, v, beta):
        return (state + (beta * k)[..., None] * v[..., None, :]).tanh()

    def on(backend):
        return lambda **x: backend.run(Scan(**x, resets=resets, write=write, chunk=4))

    inputs, resets = inputs_of("delta-by-channel", 14), torch.rand(2, 14) < 0.2
    equal(outcome(on(chunked), inputs), outcome(on(stepwise), inputs))


@pytest.mark.parametrize("form", ["by-head", "delta-by-channel"])
def test_a_long_pass_saves_little_but_its_inputs_for_backward(form):
    inputs = inputs_of(form, 400, batch=1, heads=1, dim=16, value_dim=16)
    inputs = {name: x.clone().requires_grad_() for name, x in inputs.items()}
    saved = {}

    def note(x):
        saved[x.untyped_storage().data_ptr()] = x.untyped_storage().nbytes()
        return x

    with torch.autograd.graph.saved_tensors_hooks(note, lambda x: x):
        regard.scan(**inputs, chunk=8)
    assert 0 < sum(saved.values()) < 1.2 * sum(x.nbytes for x in inputs.values())


def test_it_has_second_derivatives():
    inputs = inputs_of("delta-by-channel", 35, batch=1, heads=1, dim=2, dtype=torch.float64)

    def run(*tensors):
        return regard.scan(**dict(zip(inputs, tensors, strict=True)), chunk=2)

    leaves = [x.requires_grad_() for x in inputs.values()]
    assert torch.autograd.gradgradcheck(run, leaves, fast_mode=True)
