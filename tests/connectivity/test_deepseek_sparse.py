import pytest
import torch
from transformers import DeepseekV32Config
from transformers.models.deepseek_v32 import modeling_deepseek_v32 as deepseek

import regard
from regard.training.memory import PeakMemory
from tests.harness import equal, in_chunks, layer_of, weights_of
from tests.oracles import fla, layer_equals, merged, projected

NAME = "deepseek-sparse"


def index_inputs(layer, x):
    """The indexer's q, k and w as [batch, time, ...], rotated by transformers."""
    indexer, time = layer.stages[NAME], x.shape[1]
    k = indexer.norm(indexer.key(x))[:, :, None]
    q, half = indexer.query(x).unflatten(-1, (-1, k.shape[-1])), k.shape[-1] // 2
    angle = (torch.arange(time)[:, None] * 1e4 ** -(torch.arange(0, half, 2) / half)).tile(1, 1, 2)
    turned = deepseek.apply_rotary_pos_emb(
        q[..., :half], k[..., :half], angle.cos(), angle.sin(), unsqueeze_dim=2
    )
    q, k = (torch.cat([a, b[..., half:]], -1) for a, b in zip(turned, (q, k), strict=True))
    return q, k[:, :, 0], indexer.head_weights(x) * q.shape[2] ** -0.5


def loss_of(layer, x, **options):
    with regard.extra_losses() as extra:
        layer(x, **options)
    return extra.total()


@pytest.mark.parametrize("time", [30, 50], ids=["as a mask", "as spans"])
def test_it_equals_flash_linear_attention(time):
    """Many index heads make ties, which the oracle leaves to chance, unlikely."""
    layer = layer_of(f"{NAME}(5, heads=32, width=8) + grouped-query(2)", 32, 4)
    indexer = layer.stages[NAME].requires_grad_(False)
    layer.parameters = lambda: layer.projections.parameters()

    def oracle(x):
        q, k, v = (t.transpose(1, 2) for t in projected(layer, x))
        out = fla("dsa").naive_dsa(q, k, v, *index_inputs(layer, x), topk=indexer.k)
        return merged(layer, out.transpose(1, 2))

    layer_equals(layer, oracle, time)


def test_it_chooses_the_keys_that_transformers_indexer_does():
    layer, x = layer_of(f"{NAME}(5, heads=32, width=8)"), torch.randn(2, 30, 16) / 3
    sizes = {"index_n_heads": 32, "index_head_dim": 8, "qk_rope_head_dim": 4, "index_topk": 5}
    oracle = deepseek.DeepseekV32Indexer(
        DeepseekV32Config(hidden_size=16, q_lora_rank=16, **sizes), 0
    )
    ours = layer.stages[NAME]
    oracle.wq_b, oracle.wk, oracle.k_norm = ours.query, ours.key, ours.norm
    oracle.weights_proj = ours.head_weights
    angle = (torch.arange(30)[:, None] * torch.tensor([1, 1e-2])).tile(1, 1, 2)

    theirs = oracle(x, x, (angle.cos(), angle.sin()), torch.arange(31).repeat(2, 1))

    chosen = (theirs[..., None] == torch.arange(30)).any(2)
    assert torch.equal(weights_of(layer, x) > 0, chosen[:, None].expand(-1, 2, -1, -1))


def test_of_equal_keys_the_latest_win():
    layer, x = layer_of(f"{NAME}(3)"), torch.randn(1, 20, 16) / 3
    torch.nn.init.zeros_(layer.stages[NAME].query.weight)
    behind = torch.arange(20)[:, None] - torch.arange(20)
    assert torch.equal(weights_of(layer, x)[0, 0] > 0, (behind >= 0) & (behind < 3))


def test_it_chooses_among_the_allowed_keys_and_is_dense_while_k_covers_them():
    layer, dense, x = layer_of(f"{NAME}(6)"), layer_of("latent + causal"), torch.randn(2, 30, 16)
    dense.projections = layer.projections
    mask = torch.rand(30, 30) < 0.4
    allowed = mask.tril().sum(-1)
    kept = (weights_of(layer, x / 3, mask=mask) > 0).sum(-1)
    assert torch.equal(kept, allowed.clamp(max=6).expand_as(kept))
    equal(layer(x, mask=mask)[:, allowed <= 6], dense(x, mask=mask)[:, allowed <= 6])


@pytest.mark.parametrize("k", [4, 50])
def test_the_loss_is_the_divergence_over_the_chosen_keys_and_moves_only_the_indexer(monkeypatch, k):
    monkeypatch.setattr("regard.connectivity.choosing._ROWS", 7)
    layer = layer_of(f"{NAME}({k}, heads=3)", dropout=0.5)
    x = (torch.randn(2, 20, 16) / 3).requires_grad_()
    target, (q, key, w) = weights_of(layer, x).mean(1), index_inputs(layer, x)
    index = torch.einsum("bih,bihj->bij", w, torch.einsum("bihd,bjd->bihj", q, key).relu())
    logs = (index / 8**0.5).masked_fill(target == 0, -1e9).log_softmax(-1)
    expected = torch.nn.functional.kl_div(logs, target, reduction="none").sum(-1)
    own = list(layer.stages[NAME].parameters())

    found = loss_of(layer.train(), x)
    found.sum().backward()

    equal(found, expected)
    equal([weight.grad for weight in own], list(torch.autograd.grad(expected.sum(), own)))
    assert all(weight.grad.any() for weight in own)
    assert all(leaf.grad is None for leaf in [x, *layer.projections.parameters()])


def test_padding_packing_and_caching_leave_the_loss_as_it_is():
    layer, x = layer_of(f"{NAME}(4)"), torch.randn(1, 24, 16)
    alone, real = loss_of(layer, x[:, 9:]), torch.arange(24)[None] >= 9
    padded = loss_of(layer, x.where(real[..., None], torch.nan), key_mask=real)
    equal(padded, torch.nn.functional.pad(alone, (9, 0)))
    gradients = torch.autograd.grad(padded.sum(), list(layer.stages[NAME].parameters()))
    assert all(gradient.isfinite().all() for gradient in gradients)
    equal(loss_of(layer, x, segments=real.long())[:, 9:], alone)
    with regard.extra_losses() as extra:
        in_chunks(layer, x[:, 9:], [7, 1, 7], layer.new_cache())
    equal(extra.total(), alone)


def test_its_loss_teaches_the_indexer_to_find_the_keys_that_dense_attention_weighs():
    sharp = "multi-head + scaled-dot(2)"
    layer = layer_of(f"{NAME}(4, heads=4, width=16) + {sharp}", 8, 1)
    dense, held_out = layer_of(f"causal + {sharp}", 8, 1), torch.randn(16, 16, 8)
    dense.projections = layer.projections
    optimizer = torch.optim.Adam(layer.stages[NAME].parameters(), 0.03)

    def weight_missed():
        return (weights_of(dense, held_out) * (weights_of(layer, held_out) == 0)).sum(-1).mean()

    before = weight_missed()
    for _ in range(60):
        optimizer.zero_grad()
        loss_of(layer, torch.randn(16, 16, 8)).mean().backward()
        optimizer.step()
    assert weight_missed() < before / 2


@pytest.mark.parametrize("k", [4, 1000])
def test_memory_for_the_loss_grows_no_faster_than_length(monkeypatch, k):
    monkeypatch.setattr("regard.connectivity.choosing._ROWS", 32)
    monkeypatch.setattr("regard.backends.tiled._NUMBERS", 2**14)
    layer, peaks = layer_of(f"{NAME}({k})"), []
    for time in (256, 512):
        with PeakMemory() as memory:
            loss_of(layer, torch.randn(1, time, 16)).sum().backward()
        peaks.append(memory.peak)
    assert peaks[1] < 2.3 * peaks[0]


def test_its_sizes_follow_the_layers_and_it_caches_one_index_key_beside_the_latent():
    layer = regard.Attention(NAME, 64, 8)
    assert f"{NAME}(k=2048, heads=4, width=8)" in str(layer.mechanism.spec)
    cache = layer.new_cache()
    layer(torch.randn(1, 10, 64), cache=cache)
    assert cache.nbytes == 10 * 4 * (16 + 4 + 8)


@pytest.mark.parametrize("other", ["rope", "qk-norm"])
def test_latent_gives_way_to_a_part_that_rules_it_out(other):
    assert layer_of(f"{NAME} + {other}").mechanism.heads.name == "multi-head"
