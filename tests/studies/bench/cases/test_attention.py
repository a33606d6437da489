import re

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention as sdpa

from regard import RegardError
from regard.studies.bench.cases import attention, flex
from regard.studies.bench.cases.attention import Case, DecodeStep, GridCase
from tests.races import entrants, once

SHAPE = (1, 2, 19, 8)


@pytest.mark.parametrize(
    "case",
    [
        Case("", SHAPE),
        Case("", SHAPE, causal=True, backward=False),
        Case("", SHAPE, window=4),
        Case("", SHAPE, causal=True, window=4),
        Case("", SHAPE, window=4, globals=2),
        Case("", SHAPE, causal=True, window=4, globals=2),
        Case("", (1, 8, 150, 8), bias="alibi"),
        Case("", (1, 8, 150, 8), causal=True, bias="alibi"),
        Case("", SHAPE, bias="t5-bias"),
        Case("", SHAPE, causal=True, bias="t5-bias"),
        Case("", SHAPE, dropout=0.1),
        GridCase(side=6, kernel=3, heads=2, dim=8),
        DecodeStep((2, 4, 19, 8), kv_heads=2, layers=2),
    ],
    ids=lambda case: case.name,
)
def test_both_sides_compute_the_same_thing_and_ours_is_native(case):
    timed = once(case)
    assert timed["backend"] == "native" and timed["peer"].startswith("SDPA")
    assert all(peer["error"] < 1e-4 for peer in timed["entrants"][1:])


@pytest.mark.parametrize(
    ("settings", "pairs"),
    [({}, 25), ({"causal": True}, 15), ({"window": 2}, 13), ({"window": 2, "causal": True}, 9)],
)
def test_only_the_pairs_that_meet_count_as_work(settings, pairs):
    assert Case("", (3, 2, 5, 8), **settings).race().flops == 3 * 2 * pairs * 12 * 8


def test_a_wrong_answer_is_not_timed(monkeypatch):
    monkeypatch.setattr(attention, "attend", lambda q, k, v, *_, **__: q + k + v)
    with pytest.raises(RegardError, match="regard and SDPA differ"):
        Case("", SHAPE).race()


def test_flex_attention_has_the_same_window_and_its_compile_time_apart(monkeypatch):
    def densely(q, k, v, block_mask):  # Compiling the real one takes half a minute.
        at = torch.arange(q.shape[2])
        return sdpa(q, k, v, block_mask.mask_mod(0, 0, at[:, None], at))

    monkeypatch.setattr(torch, "compile", lambda function, **_: function)
    monkeypatch.setattr("torch.nn.attention.flex_attention.flex_attention", densely)
    timed = once(Case("", SHAPE, causal=True, window=4, backward=False))
    for block in flex.BLOCKS:
        entrant = entrants(timed)[f"FlexAttention, blocks of {block}"]
        assert entrant["error"] < 1e-4 and entrant["compile_seconds"] > 0


def test_flex_attention_is_skipped_if_it_does_not_compile(monkeypatch):
    def refuse(*_, **__):
        raise RuntimeError("No working C++ compiler found\nand a long trace")

    monkeypatch.setattr(torch, "compile", refuse)
    timed = once(Case("", SHAPE, window=4, backward=False))
    assert re.search("compiler found. It needs g", timed["skipped"]["FlexAttention"])
    assert timed["peer"] == "SDPA, mask"
