import pytest
import torch

from regard.backends.native.launch import LEARNED, Inputs
from regard.backends.native.operators import flash, flash_backward
from tests.harness import qkv


def inputs(everything):
    q, k, v = qkv(17, 9, kv_heads=2)
    if not everything:
        return Inputs(q, k, v, None, None, None, None, None, None, 0.3, True, 0.0)
    return Inputs(
        *(x.transpose(1, 2).contiguous().transpose(1, 2) for x in (q, k, v)),
        vector=torch.randn(4, 8),
        bias=torch.randn(1, 4, 17, 9),
        ranges=torch.tensor([1, 7], dtype=torch.int32).repeat(1, 17, 1),
        key_mask=torch.rand(2, 9) < 0.8,
        mask=torch.rand(1, 1, 17, 9) < 0.8,
        seed=torch.tensor(5),
        scale=1.0,
        causal=False,
        dropout=0.2,
        by_query=torch.randn(1, 4, 1, 7),
        by_key=torch.randn(2, 4, 9, 3),
        of_query=torch.randn(2, 4, 17).double(),
        of_key=torch.randn(2, 4, 9).double(),
        slopes=torch.rand(4),
        query_positions=torch.arange(17)[None],
        key_positions=torch.arange(9)[None],
        spans=torch.randint(9, (2, 1, 17, 6), dtype=torch.int32),
        stride=2,
        cap=3.0,
    )


@pytest.mark.pitfall("D10")
@pytest.mark.parametrize("everything", [False, True], ids=["D10-plain", "D10-every-option"])
def test_the_operators_pass_opcheck(everything):
    x = inputs(everything)
    out, stats = flash(*x)
    dlse = out[..., 0].sin() if everything else None
    results = torch.library.opcheck(flash_backward, (out, stats, out.cos(), dlse, everything, *x))
    for name in LEARNED:
        if (tensor := getattr(x, name)) is not None:
            tensor.requires_grad_()
    assert {*results.values(), *torch.library.opcheck(flash, tuple(x)).values()} == {"SUCCESS"}
