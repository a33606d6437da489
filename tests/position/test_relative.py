import pytest
import torch
from torch.nn.functional import linear
from transformers import DebertaV2Config, Wav2Vec2BertConfig
from transformers.models.deberta_v2.modeling_deberta_v2 import DisentangledSelfAttention
from transformers.models.wav2vec2_bert import modeling_wav2vec2_bert as wav2vec

from tests.harness import equal, layer_of
from tests.oracles import eager, layer_equals, merged, projected, tie


def wav2vec_for(layer, kind):
    config = Wav2Vec2BertConfig(
        hidden_size=16,
        num_attention_heads=2,
        position_embeddings_type=kind,
        left_max_position_embeddings=4,
        right_max_position_embeddings=4,
    )
    oracle = wav2vec.Wav2Vec2BertSelfAttention(eager(config))
    return tie(layer, oracle, "linear_q linear_k linear_v linear_out")


def test_shaw_equals_wav2vec2_bert():
    layer = layer_of("shaw(4)")
    oracle = wav2vec_for(layer, "relative_key")
    oracle.distance_embedding.weight = layer.stages["shaw"].of_keys
    layer_equals(layer, lambda x: oracle(x)[0])


def test_shaw_with_values_equals_its_formula():
    layer, i = layer_of("shaw(4, values=true)"), torch.arange(70)
    r, tables = (i - i[:, None]).clamp(-4, 4) + 4, layer.stages["shaw"]

    def expected(x):
        q, k, v = projected(layer, x)
        a = ((q[..., None, :] * (k[:, :, None] + tables.of_keys[r])).sum(-1) / 8**0.5).softmax(-1)
        return merged(layer, (a[..., None] * (v[:, :, None] + tables.of_values[r])).sum(-2))

    layer_equals(layer, expected)


def test_transformer_xl_equals_wav2vec2_bert():
    layer = layer_of("transformer-xl")
    oracle, ours = wav2vec_for(layer, "relative"), layer.stages["transformer-xl"]
    del oracle.linear_pos, oracle.pos_bias_u, oracle.pos_bias_v

    def expected(x):
        oracle.linear_pos = lambda waves: linear(waves, ours.weight.flatten(0, 1))
        oracle.pos_bias_u, oracle.pos_bias_v = ours.u[:, 0], ours.v[:, 0]
        return oracle(x, None, wav2vec.Wav2Vec2BertRelPositionalEmbedding(oracle.config)(x))[0]

    layer_equals(layer, expected)


def test_deberta_equals_transformers():
    layer = layer_of("deberta(6)")
    config = DebertaV2Config(
        hidden_size=16,
        num_attention_heads=2,
        relative_attention=True,
        pos_att_type=["c2p", "p2c"],
        max_relative_positions=6,
    )
    oracle = tie(layer, DisentangledSelfAttention(config), "query_proj key_proj value_proj")
    ours, everything = layer.stages["deberta"], torch.ones(2, 1, 70, 70)
    oracle.pos_key_proj, oracle.pos_query_proj = ours.key, ours.query

    def expected(x):
        return layer.projections.output(oracle(x, everything, rel_embeddings=ours.table)[0])

    layer_equals(layer, expected)


@pytest.mark.parametrize(
    "spec", ["shaw(4)", "t5-bias", "alibi", "transformer-xl", "deberta(6)", "rope", "rope-scaling"]
)
def test_a_common_shift_of_the_positions_changes_nothing_and_a_stretch_does(spec):
    layer, x, positions = layer_of(spec), torch.randn(2, 20, 16), torch.arange(20)[None]
    equal(layer(x, positions=positions + 100_000), layer(x))
    assert not torch.allclose(layer(x, positions=3 * positions), layer(x), atol=1e-3)
