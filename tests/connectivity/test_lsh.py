import pytest
import torch
from transformers import ReformerConfig
from transformers.models.reformer.modeling_reformer import LSHSelfAttention

from regard import RegardError
from regard.backends.dispatch import watch_calls
from tests.harness import equal, layer_of, weights_of, with_gradients
from tests.oracles import layer_equals, merged


@pytest.mark.parametrize(("rounds", "lookback"), [(1, 1), (1, 2), (3, 0)])
def test_it_equals_transformers(rounds, lookback):
    """With several rounds, the oracle's first chunk looks back into the round before."""
    layer = layer_of(f"lsh(8, buckets=6, rounds={rounds}, lookback={lookback})")
    config = ReformerConfig(
        hidden_size=16,
        num_attention_heads=2,
        attention_head_size=8,
        lsh_attn_chunk_length=8,
        num_buckets=6,
        num_hashes=rounds,
        lsh_num_chunks_before=lookback,
        hash_seed=3,
    )
    oracle, rotations = LSHSelfAttention(config).eval(), layer.stages["lsh"].rotations
    oracle.query_key, oracle.value = layer.projections.query, layer.projections.value
    torch.manual_seed(3)
    rotations.copy_(torch.randn(rotations.shape))
    layer_equals(layer, lambda x: layer.projections.output(oracle(x).hidden_states), 48)


@pytest.mark.parametrize("time", [2, 11, 12])
def test_chunks_that_cover_the_sequence_give_dense_attention_to_the_others(time):
    layer = layer_of("lsh(6, rounds=3)")

    def dense(x):
        p = layer.projections
        q, v = (linear(x).unflatten(-1, (2, 8)).transpose(1, 2) for linear in (p.query, p.value))
        scores = q @ (q / q.norm(dim=-1, keepdim=True)).mT - 1e5 * torch.eye(time)
        return merged(layer, scores.softmax(-1) @ v)

    assert layer.projections.key is None
    layer_equals(layer, dense, time)


@pytest.mark.parametrize("spec", ["lsh(4, 6)", "lsh(3, 4, 1, 0)", "lsh(2, 4, 3, 2) + sigmoid"])
def test_a_mask_that_allows_everything_changes_nothing(spec):
    """It takes the tokens in their places, and not sorted."""
    layer, x = layer_of(spec), torch.randn(2, 41, 16)
    options = {"key_mask": torch.rand(2, 41) < 0.8, "segments": (torch.rand(2, 41) < 0.1).cumsum(1)}
    everything = torch.ones(41, 41, dtype=torch.bool)
    found = with_gradients(lambda x: layer(x, mask=everything, **options), x)
    equal(found, with_gradients(lambda x: layer(x, **options), x))


def test_a_bias_moves_the_weights_of_the_pairs_that_it_names():
    layer, x, bias = layer_of("lsh(4, 6)"), torch.randn(2, 30, 16), torch.randn(2, 30, 30)
    moved = weights_of(layer, x) * bias.exp()
    equal(weights_of(layer, x, bias=bias[None]), moved / moved.sum(-1, keepdim=True))


def test_a_token_sees_itself_only_when_nothing_else_is_allowed():
    layer, x = layer_of("lsh(4, 6)"), torch.randn(2, 30, 16)
    mask = torch.ones(30, 30, dtype=torch.bool)
    mask[7] = torch.arange(30) == 7
    own = weights_of(layer, x, mask=mask).diagonal(dim1=2, dim2=3)
    equal(own, mask[7].float().expand_as(own))
    equal(weights_of(layer, x[:, :1]), torch.ones(2, 2, 1, 1))


def test_sorted_tokens_reach_the_backend_as_three_ranges_for_each_query():
    with watch_calls() as calls:
        layer_of("lsh(4, 6) + rope")(torch.randn(1, 30, 16))
    assert [call.sight.lowered().spans.shape[3] for call in calls] == [3, 3, 1]


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ("lsh + causal", "later tokens change earlier outputs"),
        ("lsh + grouped-query", "none to share"),
        ("lsh + latent", "none to share"),
        ("lsh + cross-layer", "from its own queries"),
        ("lsh + bahdanau", "direction"),
        ("lsh + entmax", "in pieces"),
        ("lsh + bigbird", "one choice of keys"),
        ("lsh(buckets=5)", "even"),
    ],
)
def test_what_it_cannot_do_is_refused_with_the_reason(spec, reason):
    with pytest.raises(RegardError, match=reason):
        layer_of(spec)
