import pytest
import torch

import regard
from regard import RegardError
from regard.models.architecture import Scale
from regard.models.names import count_parameters, match_parameters, resolve
from tests.harness import randomised

SPECS = [
    *("probsparse", "sliding-window(4)", "linear", "rope", "kimi-delta", "mamba2", "alibi"),
    *("hybrid(gla, rope, ratio=1)", "patchtst(patch=6, stride=3) + sparsemax", "linformer"),
]
LEARNERS = ["linear", "gru", "conv", "forecaster", "forecaster(mixed=true)", "forecaster:causal"]
CAUSAL = [
    *(f"{name}(causal=true)" for name in ("forecaster", "gru", "conv")),
    "forecaster(causal=true, mixed=false)",
    "forecaster:causal + learned",
    *(f"forecaster(causal=true):{spec}" for spec in ("kimi-delta", "sliding-window(8)", "linear")),
]


def settings_of(name, lookback=24):
    return resolve(name, Scale(16, 2, 0.0, inputs=(lookback, 3), outputs=5), "forecast")


def network_of(name, lookback=24):
    return randomised(settings_of(name, lookback).build(0))


@pytest.mark.parametrize("name", [*LEARNERS, *(f"forecaster:{spec}" for spec in SPECS)])
def test_it_forecasts_and_its_resolved_name_rebuilds_it(name):
    network = network_of(name)
    forecast = network(torch.randn(2, 24, 3))
    assert forecast.shape == (2, 5, 3)
    forecast.square().sum().backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())
    assert resolve(str(settings_of(name)), task="forecast") == settings_of(name)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_change_of_units_changes_the_forecast_alike(name):
    network, history = network_of(name), torch.randn(2, 24, 3)
    gain, level = torch.tensor([2.0, 5.0, 30.0]), torch.tensor([-9.0, 0.0, 100.0])
    moved = (network(history * gain + level) - level) / gain
    torch.testing.assert_close(moved, network(history), atol=2e-2, rtol=2e-2)
    assert network(torch.full((1, 24, 3), 7.0)).sub(7).abs().max() < 0.1


@pytest.mark.parametrize("name", LEARNERS)
def test_only_mixed_channels_read_each_other(name):
    network, history = network_of(name), torch.randn(2, 24, 3, requires_grad=True)
    network(history)[0, :, 1].sum().backward()
    read = history.grad.abs().sum(1).gt(0).tolist()
    mixed = getattr(network, "mixed", False)
    assert read == [[mixed, True, mixed], [False] * 3]


@pytest.mark.parametrize("name", CAUSAL)
def test_the_future_cannot_change_the_past(name):
    network, history = network_of(name, 130), torch.randn(1, 130, 3, requires_grad=True)
    before = network(history, every_step=True)
    assert before.shape == (1, 130, 5, 3)
    for step in (1, 63, 64, 129):
        altered = history.detach().clone()
        altered[:, step] += 50
        after = network(altered, every_step=True)
        torch.testing.assert_close(after[:, :step], before[:, :step])
        assert not torch.allclose(after[:, step], before[:, step])
        (gradient,) = torch.autograd.grad(before[:, :step].sum(), history, retain_graph=True)
        assert not gradient[:, step:].any()


@pytest.mark.parametrize("name", CAUSAL)
def test_each_step_gives_the_forecast_of_the_history_so_far(name):
    network, history = network_of(name), torch.randn(2, 40, 3)
    every = network(history, every_step=True)
    for steps in (1, 7, 40):
        alone = network(history[:, :steps])
        torch.testing.assert_close(every[:, steps - 1], alone, atol=1e-3, rtol=1e-3)


def test_running_statistics_are_those_of_each_prefix():
    history = 1000 + torch.randn(1, 9, 3)
    cut = network_of("forecaster:causal + patchtst(patch=4)").patches(history)
    deviation, mean = torch.std_mean(history[:, :6].double(), 1, correction=0)
    wanted = ((history[:, 2:6] - mean) / deviation).mT.float()
    torch.testing.assert_close(cut.patches[:, :, 5], wanted, atol=1e-3, rtol=1e-3)


def test_the_naive_forecasts_repeat_the_past():
    history = torch.arange(24.0)[None, :, None].expand(1, 24, 3)
    assert network_of("last-value")(history)[0, :, 0].tolist() == [23] * 5
    assert network_of("seasonal(period=3)")(history)[0, :, 0].tolist() == [21, 22, 23, 21, 22]
    assert resolve("seasonal", Scale(season=24), "forecast").period == 24
    assert count_parameters(settings_of("seasonal"), 0) == 0


@pytest.mark.parametrize("lookback", [1, 2, 24, 64, 336])
def test_the_patches_suit_the_lookback(lookback):
    network = network_of("forecaster:patchtst", lookback)
    with regard.record(network) as maps:
        network(torch.randn(1, lookback, 3))
    tokens = {1: 1, 2: 2, 24: 17, 64: 49, 336: 41}[lookback]
    assert [weights.shape for weights in maps.values()] == [(3, 4, tokens, tokens)] * 2


def test_the_convolutions_reach_the_whole_lookback():
    network, tokens = network_of("conv", 336), torch.randn(1, 41, 16, requires_grad=True)
    network._mix(tokens)[0, -1, 0].backward()
    assert tokens.grad.abs().sum(2).gt(0).all()


@pytest.mark.parametrize("name", ["forecaster", "gru", "conv"])
def test_widths_can_match_a_count_of_parameters(name):
    matched = match_parameters(settings_of(name), 0, 50_000)
    assert count_parameters(matched, 0) == pytest.approx(50_000, rel=0.2)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("forecaster(causal=true):probsparse", "A causal forecaster cannot take 'probsparse"),
        ("forecaster(causal=true):prefix-lm", "see later ones"),
        ("forecaster(causal=true):patchtst(stride=8)", "its stride is 1, not 8"),
        ("forecaster:patchtst(patch=32)", "from a look-back of 24"),
        ("forecaster:cbam", "cannot take 'cbam"),
        ("forecaster:cross", "cannot take 'cross'"),
        ("forecaster(horizon=9)", "use --horizon"),
        ("linear:rope", "Try forecaster:rope"),
        ("seasonal(period=48)", "--lookback 48"),
    ],
)
def test_refusals(name, said):
    with pytest.raises(RegardError, match=said):
        settings_of(name)


def test_a_wrong_call_is_refused():
    network = network_of("forecaster")
    with pytest.raises(RegardError, match=r"24 steps and 3 channels, but got .*\[1, 20, 3\]"):
        network(torch.randn(1, 20, 3))
    with pytest.raises(RegardError, match=r"forecaster\(causal=true\)"):
        network(torch.randn(1, 24, 3), every_step=True)
