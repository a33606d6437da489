import pytest
import torch
from torch.nn.functional import conv1d

from regard import RegardError
from tests.harness import layer_of
from tests.stepping import equals_plain_score, equals_steps, hidden


@pytest.mark.parametrize("width", [1, 5, 31])
def test_each_score_sees_a_convolution_of_the_last_weights(width):
    layer = layer_of(f"location-sensitive(3, {width})", heads=1, context_dim=6)
    stage = layer.stages["location-sensitive"]

    def weights(states, h):
        rows = [torch.full((len(h),), 1 / len(h))]
        for z in states:
            f = conv1d(rows[-1][None], stage.filters[0, :, None], padding="same")
            inside = hidden(layer, z, h) + (stage.projection[0] @ f).T
            rows.append((inside.tanh() @ layer.scorer.vector[0]).softmax(0))
        return torch.stack(rows[1:])

    equals_steps(layer, weights)


def test_with_v_at_zero_it_is_bahdanau():
    layer = layer_of("location-sensitive")
    torch.nn.init.zeros_(layer.stages["location-sensitive"].projection)
    equals_plain_score(layer, "bahdanau")


def test_a_filter_without_a_centre_is_refused():
    with pytest.raises(RegardError, match="width must be odd"):
        layer_of("location-sensitive(width=4)")
