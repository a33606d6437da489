"""Dispatch on CUDA, with tensors that have a device and a shape but no values."""

import inspect
import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.nn.attention import bias
from torch.nn.functional import scaled_dot_product_attention

import regard
from regard.backends import cuda, dispatch, flex, reference, sdpa
from regard.backends.scans import fla
from regard.core.scan import Scan
from tests.forms import call_with
from tests.harness import equal, layer_of

BFLOAT16, FLOAT32 = torch.bfloat16, torch.float32


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    monkeypatch.setattr(cuda, "HAS_TRITON", True)
    monkeypatch.setattr(fla, "INSTALLED", True)
    monkeypatch.setattr(cuda, "card", lambda device: cuda.Card(9, 132, 232_448))


def fake(x, dtype=None):
    with FakeTensorMode():
        return torch.empty(x.shape, dtype=dtype or x.dtype, device="cuda")


def on_cuda(call):
    return replace(call, q=fake(call.q), keys=fake(call.k), values=fake(call.v))


def chosen(forms, *lengths, dtype=BFLOAT16, **widths):
    return dispatch.choose(on_cuda(call_with(forms, *lengths or (130,), dtype=dtype, **widths)[0]))


def scan_of(dtype=BFLOAT16, dim=16, **options):
    return Scan(*[fake(torch.empty(2, 4, 9, dim), dtype)] * 3, **options)


@pytest.mark.parametrize("forms", ["", "causal", "causal grouped"])
@pytest.mark.parametrize("lengths", [(130, 130), (30, 130), (1, 130)])
def test_plain_calls_go_to_sdpa(forms, lengths):
    assert chosen(forms, *lengths) == "sdpa"


@pytest.mark.parametrize("forms", ["padding", "segments", "window", "mask", "bias"])
def test_a_small_mask_goes_to_sdpa(forms):
    assert chosen(forms) == chosen(f"{forms} causal grouped", 30, 130, dtype=FLOAT32) == "sdpa"


def test_long_patterns_large_masks_and_biases_go_to_flex():
    for forms in ("causal window", "longformer", "causal slopes", "cap", "table", "lse"):
        assert chosen(forms, 1024, dim=16) == "flex"
    assert chosen("causal padding", 2049, dim=16) == "flex"


def test_what_neither_has_goes_to_triton():
    for forms in ("dropout", "longformer table dropout", "logistic", "slopes bias"):
        assert chosen(forms) == "triton"
    assert chosen("slopes", 1, 130) == "triton"


def test_a_pattern_with_only_a_definition_goes_to_flex_if_that_has_the_rest():
    assert chosen("checkers") == chosen("checkers table padding") == "flex"
    assert chosen("checkers dropout") == chosen("checkers bias") == "tiled"
    assert chosen("checkers", 20) == chosen("checkers", dim=8) == "tiled"


def test_what_no_kernel_takes():
    assert chosen("slopes", dim=300) == "tiled"
    assert chosen("", dtype=torch.float64) == "reference"
    for spec, options in [
        ("bahdanau", {}),
        ("sparsemax", {}),
        ("scaled-dot", {"edges": torch.eye(2).long()}),
    ]:
        with dispatch.watch_calls() as calls:
            layer_of(spec, dim=32)(torch.randn(1, 130, 32), **options)
        assert dispatch.choose(on_cuda(calls[0])) == "tiled"


@pytest.mark.parametrize(
    ("name", "value"), [("HAS_TRITON", False), ("card", lambda device: cuda.Card(7, 80, 98_304))]
)
def test_without_triton_or_on_an_old_card(name, value, monkeypatch):
    monkeypatch.setattr(cuda, name, value)
    assert chosen("causal") == chosen("padding") == "sdpa"
    assert chosen("slopes") == chosen("checkers") == dispatch.choose(scan_of()) == "tiled"


def test_a_learned_bias_is_not_summed_at_random_when_pytorch_is_deterministic(monkeypatch):
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    assert (chosen("table"), chosen("slopes dropout")) == ("tiled", "triton")


def test_scans_in_bfloat16_go_to_fla(monkeypatch):
    assert dispatch.choose(scan_of()) == "fla"
    others = scan_of(FLOAT32), scan_of(dim=300), scan_of(chunk=8), scan_of(write=lambda *x: x[0])
    assert {dispatch.choose(scan) for scan in others} == {"tiled"}
    monkeypatch.setattr(fla, "INSTALLED", False)
    assert "regard[gpu]" in dispatch.declines("fla", scan_of())


@pytest.mark.parametrize(
    ("backend", "reason"),
    [("triton", "runs on CUDA"), ("flex", "runs on CUDA"), ("fla", "only recurrences")],
)
def test_a_forced_backend_says_why_it_cannot_serve(backend, reason):
    x = torch.randn(1, 1, 5, 16)
    with regard.use_backend(backend), pytest.raises(regard.RegardError, match=reason):
        regard.attend(x, x, x)


@pytest.mark.parametrize("queries", [1, 30])
def test_the_flash_operator_gets_what_its_schema_names_and_aligns_as_we_do(queries, monkeypatch):
    schema = torch.ops.aten._scaled_dot_product_flash_attention.default._schema
    names, seen = [argument.name for argument in schema.arguments], {}

    def flash(*arguments, **options):
        seen.update(zip(names, arguments, strict=False), **options)
        q, k, v = (seen[name] for name in ("query", "key", "value"))
        mask = torch.ones(queries, 130, dtype=torch.bool).tril(130 - queries)
        mask = mask if seen["is_causal"] else None
        return [scaled_dot_product_attention(q, k, v, mask, scale=seen["scale"], enable_gqa=True)]

    assert "for this particular op it means lower right" in inspect.getsource(bias.CausalBias)
    monkeypatch.setattr(sdpa, "_flash", flash)
    monkeypatch.setattr(sdpa, "_suits_flash", lambda call: True)
    call, _ = call_with("causal grouped", queries, 130)
    call = replace(call, q=call.q.mT.contiguous().mT)
    equal(sdpa.run(call).out, reference.run(call).out)
    assert set(seen) <= set(names) and seen["query"].stride(3) == 1


def test_flex_gets_no_head_that_its_compiler_refuses():
    source = Path(torch.__file__).parent / "_inductor/kernel/flex/flex_attention.py"
    least = int(re.search(r"at least (\d+) but got E=", source.read_text("utf-8"))[1])
    narrow, wide = (call_with("window", 130, dim=dim)[0] for dim in (least - 1, least))
    assert flex.obstacle(narrow) and not flex.obstacle(wide)


def test_flash_is_refused_with_the_reason_of_the_kernel_for_cuda():
    call = on_cuda(call_with("slopes", 5, dim=300, dtype=BFLOAT16)[0])
    with pytest.raises(regard.RegardError, match="up to 256 channels"):
        dispatch.choose(replace(call, fused=True))
