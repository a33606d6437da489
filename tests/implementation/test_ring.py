import multiprocessing
import sys

import pytest
import torch

import regard
from regard.models.names import resolve
from regard.parts import Ring
from tests import rings
from tests.harness import equal, plain, qkv


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    """What each of four processes found, over gloo on loopback."""
    folder = tmp_path_factory.mktemp("ring")
    # One process imports PyTorch, and the ranks are its forks.
    multiprocessing.set_forkserver_preload(["tests.rings", "torch._dynamo"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
        torch.multiprocessing.start_processes(
            rings.main, (str(folder),), rings.WORLD, start_method="forkserver"
        )
    return [torch.load(folder / f"{rank}.pt") for rank in range(rings.WORLD)]


def test_two_ranks_and_four_equal_one_process_with_gradients(found):
    failures = {case: why for rank in found for case, why in rank["failures"].items()}
    assert not failures, "\n".join(f"{case}: {why}" for case, why in failures.items())
    print("Largest relative error:", max(rank["error"] for rank in found))


def test_each_ranks_memory_falls_in_proportion(found):
    for rank in found:
        one, two, four = rank["peaks"].values()
        print("Peak bytes on 1, 2 and 4 ranks:", one, two, four)
        # The keys that are under way add a third to each share.
        assert two < 1.45 * one / 2 and four < 1.45 * one / 4
        assert four == pytest.approx(two / 2, rel=0.06)


def test_causal_work_is_equal_across_ranks_and_none_is_done_twice(found):
    for ranks in (2, 4):
        pairs = [rank["pairs"][ranks] for rank in found]
        assert all(sorted(own) == sorted(pairs[0]) for own in pairs)
        assert sum(pairs[0]) == 2 * (64 * 65 // 2) // ranks  # Forward and backward.


def test_with_no_process_group_it_is_plain_attention():
    q, k, v = qkv(7)
    assert Ring().share(q, 2) is q and Ring().join(q, 2) is q
    equal(regard.attend(q, k, v, "ring", causal=True), plain(q, k, v, causal=True))
    with pytest.raises(regard.RegardError, match="needs a multiple of 2 processes, and has 1"):
        regard.attend(q, k, v, "ring(2)")


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        ("forgetting", "sums the gates"),
        ("location-based", "counts the source"),
        ("pointer", "are the prediction"),
        ("graphormer", "paths"),
        ("gat", "whole graph"),
        ("moba", "among them all"),
        ("streaming-llm", "among them all"),
        ("sparsemax", "in pieces"),
        ("paged", "no cache"),
        ("split-kv", "cuts the keys itself"),
        ("hybrid(gla, rope)", "Only one spec of hybrid"),
    ],
)
def test_a_part_that_needs_the_whole_sequence_is_refused(other, reason):
    with pytest.raises(regard.RegardError, match=reason):
        regard.Attention(f"ring + {other}", 16, 2)


@pytest.mark.parametrize("spec", ["ring", "hybrid(rope + ring, alibi + ring)"])
def test_under_torchrun_a_model_is_refused_since_ranks_hold_different_rows(spec, monkeypatch):
    resolve(f"gpt:{spec}", task="language")
    monkeypatch.setenv("WORLD_SIZE", "2")
    resolve("gpt:ring(ranks=1)", task="language")
    with pytest.raises(regard.RegardError, match="shares of one sequence"):
        resolve(f"gpt:{spec}", task="language")
