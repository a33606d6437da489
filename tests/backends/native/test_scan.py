"""The scan kernels as PyTorch sees them: what they decline, autograd, and torch.compile."""

from dataclasses import replace

import pytest
import torch

import regard
from regard.backends.dispatch import watch_backends
from regard.backends.native import scan as native
from regard.backends.native.scan_launch import SPAN
from regard.core.scan import Scan
from tests.harness import equal
from tests.recurrences import each_form, inputs_of, outcome, scanned


def learning(inputs):
    return {name: x.detach().clone().requires_grad_() for name, x in inputs.items()}


def arguments_of(form, time):
    """For the operators."""
    x = inputs_of(form, time)
    if form == "plain":
        return [x["q"], x["k"], x["v"], None, None, None, None, 0.3]
    tokens = (x[name] for name in ("q", "k", "v", "log_decay", "beta"))
    split = (t.transpose(1, 2).contiguous().transpose(1, 2) for t in tokens)
    return [*split, x["state"], torch.rand(2, time) < 0.2, 0.3]


def test_it_serves_float32_on_the_cpu_unasked():
    with watch_backends() as used:
        regard.scan(**inputs_of("delta-by-channel", 5))
    assert used == {"native"}


def test_it_says_what_it_cannot_serve(monkeypatch):
    scan = Scan(**inputs_of("delta-by-channel", 5))
    assert native.declines(scan) is None
    assert "float64" in native.declines(replace(scan, q=scan.q.double()))
    assert "on meta" in native.declines(replace(scan, q=scan.q.to("meta")))
    assert "update rule" in native.declines(replace(scan, write=lambda state, *_: state))
    assert "chunks of 4" in native.declines(replace(scan, chunk=4))
    with torch.autograd.forward_ad.dual_level():
        assert "forward-mode" in native.declines(scan)
    monkeypatch.setattr(native, "SCANNERS", {})
    assert "another version" in native.declines(scan)


@pytest.mark.parametrize("name", ["k", "v", "log_decay", "beta", "state"])
def test_it_declines_a_tensor_that_it_would_read_past_the_end_of(name):
    inputs = inputs_of("delta-by-channel", 5)
    x = inputs[name]
    narrow = x[:, :, :2] if name == "v" else x[..., :2]
    for wrong in (x[:1], narrow, x.half(), x.to("meta")):
        assert "must agree" in native.declines(Scan(**inputs | {name: wrong}))


@pytest.mark.pitfall("R4", "D2")
@each_form
@pytest.mark.parametrize("result", [0, 1], ids=["out", "state"])
def test_a_loss_on_one_result_alone_has_the_right_gradients(form, result):
    """The gradient of a sum has strides of 0."""
    inputs, found = inputs_of(form, 35, value_dim=17), []
    for backend in ("native", "reference"):
        leaves = learning(inputs)
        with regard.use_backend(backend):
            loss = regard.scan(**leaves)[result].sum()
        found.append(torch.autograd.grad(loss, list(leaves.values()), materialize_grads=True))
        assert torch.equal(leaves["state"], inputs["state"])
    equal(*found)


def test_only_some_inputs_need_learn():
    inputs = inputs_of("delta-by-head", 20)
    expected = scanned("reference", inputs)
    for name, x in inputs.items():
        found = outcome(lambda **one: regard.scan(**inputs | one), {name: x})
        equal(found[f"d{name}"], expected[f"d{name}"])


def test_split_heads_merge_again_without_a_copy():
    x = arguments_of("delta-by-channel", 9)
    out, last, checkpoints = native.operator(*x, True)
    *gradients, _ = native.backward_operator(checkpoints, out, last, *x)
    assert all(t.transpose(1, 2).is_contiguous() for t in (out, *gradients))


def test_backward_keeps_one_state_for_each_span_and_inference_none():
    inputs, saved = learning(inputs_of("delta-by-channel", 3 * SPAN)), []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x.nbytes), lambda x: x):
        regard.scan(**inputs)
    assert sum(saved) == sum(x.nbytes for x in inputs.values()) + 3 * inputs["state"].nbytes
    assert not native.operator(*arguments_of("plain", 3 * SPAN), False)[2].numel()


def test_a_call_that_kept_no_checkpoints_still_has_gradients():
    q, *rest = arguments_of("delta-by-channel", SPAN + 3)
    q.requires_grad_()
    losses = (native.operator(q, *rest, learn)[0].square().sum() for learn in (False, True))
    equal(*(torch.autograd.grad(loss, q) for loss in losses), 0)


@pytest.mark.pitfall("D7")
@pytest.mark.parametrize("result", [0, 1], ids=["out", "state"])
def test_second_derivatives_equal_the_steps(result):
    """One tensor is both q and k."""
    inputs, found = inputs_of("delta-by-channel", 6), []
    del inputs["q"]
    for backend in ("native", "reference"):
        leaves = learning(inputs)
        with regard.use_backend(backend):
            loss = regard.scan(leaves["k"], **leaves)[result].square().sum()
        first = torch.autograd.grad(loss, list(leaves.values()), create_graph=True)
        penalty = sum(x.square().sum() for x in first)
        found.append([*first, *torch.autograd.grad(penalty, list(leaves.values()))])
    equal(*found, 1e-3)


@pytest.mark.pitfall("D10")
@pytest.mark.parametrize("form", ["plain", "delta-by-channel"])
def test_the_operators_pass_opcheck(form):
    x = arguments_of(form, 17)
    out, last, checkpoints = native.operator(*x, True)
    dlast = None if form == "plain" else last.sin()
    results = torch.library.opcheck(native.backward_operator, (checkpoints, out.cos(), dlast, *x))
    for tensor in x[:6]:
        if tensor is not None:
            tensor.requires_grad_()
    results |= torch.library.opcheck(native.operator, (*x, True))
    assert set(results.values()) == {"SUCCESS"}


@pytest.mark.pitfall("D10")
def test_one_compiled_graph_serves_every_length():
    compiled = torch.compile(regard.scan, fullgraph=True, dynamic=True, backend="aot_eager")
    for n, time in enumerate([17, 33, 2 * SPAN + 1]):
        inputs = {name: x.clone() for name, x in inputs_of("delta-by-head", time).items()}
        segments = (torch.rand(2, time) < 0.1).cumsum(1)
        with torch.compiler.set_stance("fail_on_recompile" if n else "default"):
            found = outcome(compiled, inputs, segments=segments)
        equal(found, scanned("native", inputs, segments=segments), 0)
