import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa
from transformers.models.t5.modeling_t5 import T5Attention

from regard import RegardError
from regard.parts import T5Bias
from tests.harness import layer_of
from tests.oracles import future, layer_equals, merged, projected


def test_buckets_worked_by_hand():
    offsets = torch.tensor([-16, -1, 0, 1, 16, 200])
    assert T5Bias().bucket(offsets, causal=False).tolist() == [10, 1, 0, 17, 26, 31]


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("buckets", "distance"), [(32, 128), (8, 20)])
def test_it_equals_t5_beyond_the_last_bucket_too(causal, buckets, distance):
    layer, i = layer_of(f"t5-bias({buckets}, {distance})", causal=causal), torch.arange(200)
    bucket = T5Attention._relative_position_bucket(i - i[:, None], not causal, buckets, distance)

    def expected(x):
        bias = layer.stages["t5-bias"].table[bucket].permute(2, 0, 1)
        return merged(layer, sdpa(*projected(layer, x), bias + future(200) if causal else bias))

    layer_equals(layer, expected, time=200)


def test_a_distance_within_the_exact_buckets_is_refused():
    with pytest.raises(RegardError, match="distance must be more"):
        T5Bias(buckets=32, distance=16)
