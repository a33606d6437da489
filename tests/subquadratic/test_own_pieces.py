"""A user's features, decay and update."""

import pytest
import torch

import regard
from regard.backends.dispatch import watch_backends
from regard.catalog import plugins
from regard.studies.conformance import check
from tests.harness import equal, layer_of
from tests.plugins import examples, in_a_new_project, plugin  # noqa: F401


@pytest.fixture(autouse=True)
def guide(in_a_new_project):  # noqa: F811
    (code,) = (example for example in examples("python") if "regard.Update" in example)
    exec(code, {"__name__": __name__, "regard": regard, "torch": torch})


@pytest.mark.parametrize(
    ("spec", "host", "backend"),
    [
        ("squared-relu", "linear", "native"),
        ("floored", "gla", "native"),
        ("squared-relu + floored", "gla", "native"),
        ("floored + reflecting", "gated-deltanet", "tiled"),
        ("performer(24) + floored", "performer", "native"),
        ("mamba2 + squared-relu + floored", "mamba2", "native"),
    ],
)
def test_each_piece_finds_its_layer_and_keeps_the_contract(spec, host, backend):
    layer = layer_of(spec, causal=True)
    with watch_backends() as used:
        layer(torch.randn(2, 9, 16))
    assert (layer.mechanism.mixer.score.name, used) == (host, {backend})
    assert [outcome for outcome in check(spec) if outcome.passed is False] == []


def test_all_three_compute_their_formulas():
    layer = layer_of("deltanet(convolution=0) + squared-relu + floored(2) + reflecting", heads=1)
    p, stage, x = layer.projections, layer.stages["recurrence"], torch.randn(70, 16)
    q, k = (torch.nn.functional.normalize(each(x).relu() ** 2, dim=1) for each in (p.query, p.key))
    decay, beta = (-2 * stage.decay.gate(x).sigmoid()).exp(), stage.beta(x).sigmoid()
    state, outs = torch.zeros(16, 16), []
    for t, v in enumerate(p.value(x)):
        state = decay[t, :, None] * state
        state = state + 2 * beta[t] * torch.outer(k[t], v - state.T @ k[t])
        outs.append(state.T @ q[t] / 4)
    normed = torch.nn.functional.rms_norm(torch.stack(outs), [16], stage.readout.weight, 1e-5)
    equal(layer(x[None])[0], p.output(normed), 1e-3)


@pytest.mark.parametrize("host", ["gla", "retention", "mamba2"])
def test_an_update_that_erases_stays_finite_in_any_layer(host):
    assert regard.Attention(f"{host} + reflecting", 64)(torch.randn(1, 400, 64)).isfinite().all()


def test_padding_escapes_an_update_that_acts_without_a_key():
    body = "def __call__(self, s, k, v, beta): return 0.5 * s + k[..., None] * v[..., None, :]"
    plugins.load(plugin("regard.Update", body))
    assert [outcome for outcome in check("odd") if outcome.passed is False] == []


def test_the_check_notices_an_update_that_has_no_implied_weights():
    body = "def __call__(self, s, k, v, beta): return (s + k[..., None] * v[..., None, :]).tanh()"
    plugins.load(plugin("regard.Update", body))
    failed = [outcome.name for outcome in check("odd") if outcome.passed is False]
    assert failed == ["recorded weights reproduce the output"]


@pytest.mark.parametrize(
    ("kind", "body", "message"),
    [
        ("Decay", "def __call__(self, gate): return gate.sigmoid()", "0 or less"),
        ("Decay", "def __call__(self, gate): return -gate[..., 0].exp()", "shaped as the gate"),
        ("Features", "def __call__(self, x): return x.sum(2)", "any width"),
        ("Update", "def __call__(self, state, k, v, beta): return state.mT", "the new state"),
        ("Update", "def __call__(self, state): return state", r"\(self, state, k, v, beta\)"),
    ],
)
def test_a_slip_is_named_when_the_file_loads(kind, body, message):
    with pytest.raises(regard.RegardError, match=message):
        plugins.load(plugin(f"regard.{kind}", body))


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("floored + scaled-dot", "no matrix of scores"),
        ("squared-relu + sliding-window", "one state serves every query"),
        ("linear + reflecting", "sum of its weights"),
        ("performer + squared-relu", "feature map of its own"),
        ("reflecting + chunkwise", "token by token"),
    ],
)
def test_a_piece_is_never_ignored(spec, reason):
    with pytest.raises(regard.RegardError, match=reason):
        layer_of(spec)
