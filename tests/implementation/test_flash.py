import pytest
from torch.nn.functional import scaled_dot_product_attention as sdpa

import regard
from regard.backends.dispatch import watch_backends
from regard.parts import Flash
from tests.harness import qkv
from tests.oracles import attend_equals


def test_it_runs_on_the_kernel_and_equals_sdpa():
    with watch_backends() as used:
        attend_equals("flash", sdpa, qkv(70, 130))
    assert used == {"native"}


def test_it_refuses_to_fall_back():
    class Even(regard.Pattern):
        name = "even"

        def allows(self, query, key):
            return key % 2 == 0

    with pytest.raises(regard.RegardError, match="flash, but no kernel can serve this call: even"):
        regard.attend(*qkv(9), Even() + Flash())
