import math

import numpy as np
import pytest
import torch

from regard import Attention, RegardError, attend
from regard.core.arguments import check_count, check_finite, check_fraction, check_positive
from tests.harness import equal, qkv


@pytest.mark.parametrize("check", [check_count, check_finite, check_fraction, check_positive])
@pytest.mark.parametrize(
    "value", [True, "1", math.nan, math.inf, 10**400, torch.ones(())], ids=lambda x: repr(x)[:12]
)
def test_what_is_not_a_finite_number_is_refused_by_name(check, value):
    with pytest.raises(RegardError, match="owner: size must be"):
        check("owner", size=value)


@pytest.mark.parametrize(
    ("check", "value"),
    [(check_count, 0), (check_count, 2.0), (check_positive, 0), (check_fraction, 1.1)],
)
def test_a_number_out_of_range_is_refused(check, value):
    with pytest.raises(RegardError, match=f"but is {value}"):
        check("owner", size=value)


def test_numpy_numbers_are_numbers():
    layer, x = Attention("rope", np.int64(16), np.int64(2), dropout=np.float64(0.1)), qkv(5)
    assert layer(torch.randn(2, 3, 16)).shape == (2, 3, 16)
    equal(attend(*x, scale=1 / np.sqrt(8)), attend(*x))
