import pytest

import regard
from tests.harness import qkv


def test_attend_refuses_latent_whose_weights_it_lacks():
    with pytest.raises(regard.RegardError, match=r"latent has weights.*regard.Attention"):
        regard.attend(*qkv(5), "latent")
