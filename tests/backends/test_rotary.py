import pytest
import torch

from regard.backends import rotary
from regard.core.place import Place
from regard.parts import RoPE, RoPEScaling
from tests.harness import each_kernel, equal, on, threads

POSITIONS = torch.tensor([[0, 1, 2, 3, 4], [0, 1, 2, 3, 4], [3, 9, 10, 50, 1_000_000]])
SCHEMES = [
    *(RoPE(), RoPE(50.0, "interleaved"), RoPE(channels=6), RoPE(layout="interleaved", channels=2)),
    *(RoPEScaling(method, trained=64) for method in ("linear", "ntk", "yarn", "llama3")),
]


@each_kernel
@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
@torch.no_grad()
def test_the_kernel_equals_the_definition(backend, scheme):
    for dim in (7, 70):
        x = torch.randn(3, 5, 2, dim).transpose(1, 2)
        for positions in (POSITIONS, POSITIONS[2:], POSITIONS.T.contiguous().T):
            with on(backend):
                assert rotary.takes(x, positions)
                equal(scheme(x, Place(positions)), scheme(x.double(), Place(positions)), 2e-6)


@torch.no_grad()
def test_threads_change_no_bit():
    x, place = torch.randn(2, 4, 99, 32), Place(torch.arange(99)[None])
    with threads(1):
        alone = RoPE()(x, place)
    with threads(3):
        assert torch.equal(RoPE()(x, place), alone)


def test_what_the_kernel_cannot_do_goes_to_pytorch():
    x = torch.randn(3, 2, 5, 8)
    assert not rotary.takes(x, POSITIONS)
    with torch.no_grad():
        for call in (
            (x.double(), POSITIONS),
            (x[..., ::2], POSITIONS),
            (x, POSITIONS.int()),
            (x, POSITIONS[:, :1]),
            (x[:1], POSITIONS),
        ):
            assert not rotary.takes(*call)
        with on("reference"):
            assert not rotary.takes(x, POSITIONS)
