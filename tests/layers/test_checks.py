import re

import pytest
import torch

import regard
from regard import Attention, RegardError, attend
from tests.harness import layer_of

X = torch.zeros(4, 4, 4, 8)
TOKENS, REAL = torch.zeros(2, 5, 16), torch.ones(2, 5, dtype=torch.bool)


@pytest.mark.pitfall("M9")
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"q": X[0]}, "[batch, head, time, dim]"),
        ({"v": X[:, :, :3]}, "k and v must agree"),
        ({"q": X[:1]}, "one batch size"),
        ({"q": X[..., :7]}, "the same dim"),
        ({"k": X[:, :3], "v": X[:, :3]}, "a multiple"),
        ({"k": X[:, :0], "v": X[:, :0]}, "a multiple"),
        ({"v": X.to("meta")}, "one device"),
        ({"q": X.long(), "k": X.long(), "v": X.long()}, "floating-point"),
        ({"mask": torch.ones(4, 4)}, "mask must be boolean"),
        ({"mask": torch.ones(4, 4, device="meta").bool()}, "mask is on meta"),
        ({"bias": torch.ones(4, 4).bool()}, "use mask="),
        ({"dropout": 1.5}, "dropout must be"),
        ({"scale": float("nan")}, "scale must be"),
        ({"scale": torch.ones((), requires_grad=True)}, "scale must be"),
        pytest.param({"mask": torch.ones(4, 3).bool()}, "mask has shape [4, 3]", id="M9-keys"),
        pytest.param({"bias": torch.ones(2, 4, 4)}, "bias has shape [2, 4, 4]", id="M9-heads"),
        pytest.param({"bias": torch.ones(1, 1, 1, 1, 4)}, "does not broadcast", id="M9-axes"),
    ],
)
def test_attend_names_the_bad_argument(changes, message):
    with pytest.raises(RegardError, match=re.escape(message)):
        attend(**{"q": X, "k": X, "v": X} | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": TOKENS[0]}, "x must be [batch, time, 16]"),
        ({"context": TOKENS[..., :8]}, "context must be [batch, time, 16]"),
        ({"context": TOKENS[:1]}, "context a batch of 1"),
        ({"key_mask": REAL.long()}, "key_mask must be boolean"),
        ({"key_mask": REAL[:1]}, "key_mask must be [batch, time] of the x"),
        ({"key_mask": REAL, "context": TOKENS[:, :3]}, "of the context"),
        ({"segments": REAL[0].long()}, "segments must be [batch, time]"),
        ({"segments": REAL.long(), "context": TOKENS}, "cannot be used with context="),
        ({"mask": REAL}, "mask[:, None, None, :]"),
    ],
)
def test_a_layer_names_the_bad_argument(changes, message):
    with pytest.raises(RegardError, match=re.escape(message)):
        layer_of(None)(**{"x": TOKENS} | changes)


@pytest.mark.parametrize(
    "changes", [{"dim": 0}, {"heads": 0}, {"context_dim": 1.5}, {"dropout": -0.1}], ids=str
)
def test_a_layer_names_the_bad_setting(changes):
    with pytest.raises(RegardError, match=f"{next(iter(changes))} must be"):
        Attention(**{"dim": 16} | changes)


@pytest.mark.pitfall("D1")
@torch.no_grad()
def test_a_negated_view_keeps_its_sign_in_the_kernels():
    q, k, v = torch.randn(3, 1, 2, 5, 4, dtype=torch.complex64).conj().imag
    assert q.is_neg()

    def results(q, k, v):
        step = regard.attend(q[:, :, :1], k, v, bias=k[:, :, None, :, 0])
        return step, regard.attend(q, k, v), *regard.scan(q, k, v, beta=q[..., 0])

    torch.testing.assert_close(results(q, k, v), results(q.clone(), k.clone(), v.clone()))
