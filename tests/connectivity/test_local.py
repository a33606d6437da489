import pytest
import torch

import regard
from regard.catalog.assembly import assemble
from regard.catalog.specs import as_spec
from tests.harness import each_backend, equal, layer_of, on, weights_of
from tests.stepping import equals_plain_score, equals_steps


def windowed(layer, z, h, p, radius):
    scores = z @ layer.scorer.weight[0] @ h.T
    far = (torch.arange(len(h)) - p[:, None]).abs() > radius
    return scores.masked_fill(far, -torch.inf).softmax(1)


@each_backend
def test_local_m_follows_the_step_and_waits_at_the_last_word(backend):
    layer = layer_of("local-m(2)", heads=1, context_dim=6)

    def weights(z, h):
        return windowed(layer, z, h, torch.arange(len(z)).clamp(max=len(h) - 1), 2)

    with on(backend):
        equals_steps(layer, weights)


def test_local_m_takes_the_callers_positions_for_the_steps():
    layer, z, h = layer_of("local-m(0)", heads=1), torch.randn(1, 2, 16), torch.randn(1, 4, 16)
    steps, words = torch.tensor([[4, 9]]), torch.tensor([[0, 2, 4, 6]])
    equal(layer(z, h, positions=steps, context_positions=words), h[:, 2:])


@pytest.mark.parametrize("radius", [1, 3])
def test_local_p_scales_its_window_by_a_gaussian_around_an_unrounded_centre(radius):
    layer = layer_of(f"local-p({radius})", heads=1, context_dim=6)
    stage = layer.stages["local-p"]

    def weights(z, h):
        p = len(h) * torch.sigmoid(torch.tanh(z @ stage.weight.T) @ stage.vector)
        bell = torch.exp(-((torch.arange(len(h)) - p[:, None]) ** 2) / (2 * (radius / 2) ** 2))
        return windowed(layer, z, h, p, radius) * bell

    equals_steps(layer, weights)


def test_local_p_places_its_centre_in_float32_under_autocast():
    layer, z, h = layer_of("local-p(2)"), torch.randn(1, 9, 16), torch.randn(1, 3000, 16) / 9
    with torch.autocast("cpu"):
        narrow = weights_of(layer, z, h)
    assert torch.equal(narrow > 0, weights_of(layer, z, h) > 0)


@pytest.mark.parametrize("spec", ["local-m(8)", "local-p(100000)"])
def test_a_wide_window_gives_global_attention(spec):
    equals_plain_score(layer_of(spec), "luong-general")


@pytest.mark.parametrize(
    ("spec", "score", "heads"),
    [
        ("local-m", "luong-general", "unprojected"),
        ("local-p + luong-dot", "luong-dot", "unprojected"),
        ("local-p + scaled-dot", "scaled-dot", "multi-head"),
        ("local-p + coverage", "bahdanau", "unprojected"),
        ("coverage + local-p", "bahdanau", "unprojected"),
    ],
)
def test_the_default_score_gives_way_with_its_head_layout(spec, score, heads):
    mechanism = assemble(as_spec(spec))
    assert (mechanism.mixer.score.name, mechanism.heads.name) == (score, heads)


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("local-m + local-p", "one window on the source"),
        ("local-p + split-kv", "Gaussian"),
        ("local-p(0)", "1 or more"),
        ("local-m(-1)", "0 or more"),
    ],
)
def test_what_cannot_work_is_refused(spec, reason):
    with pytest.raises(regard.RegardError, match=reason):
        layer_of(spec)
