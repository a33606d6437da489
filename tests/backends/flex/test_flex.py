"""FlexAttention as compiled for a GPU, held to the float64 reference on the CPU."""

import pytest
import torch

from regard import attend, use_backend
from regard.backends import dispatch
from tests.forms import Checkers, call_with, equals_reference, results
from tests.gpu import never_waiting

pytestmark = pytest.mark.gpu
run = use_backend("flex")(dispatch.run)


@pytest.mark.parametrize(
    ("forms", "dtype"),
    [
        ("causal window slopes grouped", torch.bfloat16),
        ("segments longformer cap lse", torch.bfloat16),
        ("causal padding table", torch.float32),
        ("dilated by-query by-key", torch.bfloat16),
        ("causal difference sinks product", torch.bfloat16),
        ("spans", torch.bfloat16),
        ("checkers causal", torch.float32),
    ],
    ids=str,
)
def test_each_form_equals_the_reference_and_a_new_length_compiles_nothing(forms, dtype):
    equals_reference(run, forms, 333, dtype=dtype, to="cuda")
    with torch.compiler.set_stance("fail_on_recompile"):
        equals_reference(run, forms, 601, dtype=dtype, to="cuda")
        call, leaves = call_with(forms, 450, dtype=dtype, to="cuda")
        with never_waiting():
            torch.autograd.grad(run(call).out.sum(), leaves)


def test_a_long_call_of_whole_blocks():
    with dispatch.watch_backends() as used:
        equals_reference(dispatch.run, "causal slopes", 1024, dtype=torch.bfloat16, to="cuda")
    assert used == {"flex"}


def test_it_is_chosen_for_a_pattern_that_gives_only_its_definition():
    with dispatch.watch_backends() as used:
        results(dispatch.run, *call_with("checkers causal", 333, to="cuda"))
        x = torch.randn(1, 2, 20, 32, device="cuda")
        assert used == {"flex"}
        attend(x, x, x, Checkers())
    assert used == {"flex", "tiled"}
