import pytest
import torch
from transformers import PatchTSTConfig
from transformers.models.patchtst.modeling_patchtst import PatchTSTPatchify, PatchTSTStdScaler

from regard import RegardError
from regard.nn import SeriesPatches
from tests.harness import equal


@pytest.mark.parametrize(("time", "patch", "stride"), [(48, 16, 8), (45, 16, 8), (23, 4, 6)])
def test_it_equals_transformers_scaler_and_patches(time, patch, stride):
    config = PatchTSTConfig(context_length=time, patch_length=patch, patch_stride=stride)
    module, x = SeriesPatches(patch, stride), 5 + 3 * torch.randn(2, time, 3)
    scaled, mean, deviation = PatchTSTStdScaler(config)(x, torch.ones_like(x))
    found = module(x)
    equal(tuple(found), (PatchTSTPatchify(config)(scaled), mean, deviation))
    equal(found.restore(scaled), x)
    assert module.count(time) == found.patches.shape[2]
    assert module.starts(time)[-1] + patch == time


def test_a_constant_channel_gives_zeros_and_comes_back():
    found = SeriesPatches()(torch.full((1, 16, 1), 7.0))
    assert not found.patches.any() and found.restore(torch.zeros(1, 1, 1)) == 7


def test_a_series_shorter_than_a_patch_is_refused():
    with pytest.raises(RegardError, match="patches of 16 steps from 10"):
        SeriesPatches()(torch.zeros(1, 10, 2))
