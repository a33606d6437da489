import pytest
from torch import nn

from regard.training.precision import suited_to


@pytest.mark.parametrize(
    ("width", "asked", "used"),
    [(256, "auto", "float32"), (257, "auto", "auto"), (8, "bfloat16", "bfloat16")],
)
def test_only_small_maps_with_no_precision_named_are_kept_in_float32(width, asked, used):
    model = nn.Sequential(nn.Embedding(9000, width), nn.Linear(width, 256))
    assert suited_to(model, asked) == used
