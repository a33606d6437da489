import pytest

from regard import RegardError
from regard.models.architecture import Scale
from regard.models.names import resolve


@pytest.mark.parametrize("spec", ["gat(head_dim=3)", "gatv2(head_dim=1, average=true)"])
def test_a_layer_that_changes_the_width_is_refused(spec):
    """A width of 1 would broadcast over the residual, and raise nothing."""
    with pytest.raises(RegardError, match="turns a width of 16 into"):
        resolve(f"forecaster:{spec}", Scale(16, 1, 0.0), "forecast").build(0)
