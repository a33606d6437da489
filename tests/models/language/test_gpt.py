import pytest
import torch

from regard.models.names import count_parameters, resolve
from tests.harness import equal
from tests.oracles import share_blocks, tie
from tests.workbench import VOCABULARY, language_model, sentences


def gpt2_weights(model):
    """Under the names of transformers, whose projections are transposed and joined."""
    decoder = model.decoder
    weights = {"wte.weight": model.table, "wpe.weight": decoder.embed.position.weight}
    modules = {"ln_f": [decoder.norm]}
    for n, block in enumerate(decoder.blocks):
        p, (up, _, down) = block.attention.projections, block.feed_forward
        modules |= {
            f"h.{n}.ln_1": [block.attention_norm],
            f"h.{n}.attn.c_attn": [p.query, p.key, p.value],
            f"h.{n}.attn.c_proj": [p.output],
            f"h.{n}.ln_2": [block.feed_forward_norm],
            f"h.{n}.mlp.c_fc": [up],
            f"h.{n}.mlp.c_proj": [down],
        }
    for name, parts in modules.items():
        weights[f"{name}.weight"] = torch.cat([part.weight for part in parts]).t()
        weights[f"{name}.bias"] = torch.cat([part.bias for part in parts])
    return weights


def test_it_equals_gpt2_of_transformers_with_the_same_weights():
    transformers = pytest.importorskip("transformers")
    model, (tokens, _) = language_model("gpt(heads=2):learned"), sentences(20, 20)
    sizes = {"n_positions": 32, "n_embd": 16, "n_layer": 2, "n_head": 2}
    twin = transformers.GPT2Model(transformers.GPT2Config(vocab_size=VOCABULARY, **sizes)).eval()
    twin.load_state_dict(gpt2_weights(model))
    equal(model(tokens), twin(tokens).last_hidden_state)


@pytest.mark.parametrize("tied", [False, True])
def test_it_equals_llama_of_transformers_with_the_same_weights(tied):
    transformers = pytest.importorskip("transformers")
    make = f"norm_kind=rms, norm_eps=0.05, activation=swiglu, bias=false, tied={tied}"
    model, (tokens, _) = language_model(f"gpt(heads=2, {make}):rope"), sentences(20, 20)
    sizes = {"hidden_size": 16, "intermediate_size": 64, "num_hidden_layers": 2}
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        num_attention_heads=2,
        rms_norm_eps=0.05,
        tie_word_embeddings=tied,
        **sizes,
    )
    twin = transformers.LlamaForCausalLM(config).eval()
    assert sum(weight.numel() for weight in model.parameters()) == twin.num_parameters()
    share_blocks(model, twin)
    for block, layer in zip(model.decoder.blocks, twin.model.layers, strict=True):
        tie(block.attention, layer.self_attn, "q_proj k_proj v_proj o_proj")
    equal(model.logits(model(tokens)), twin(tokens).logits)


def test_without_biases_a_layer_norm_has_none_either():
    model = language_model("gpt(bias=false, norm_eps=0.05)")
    assert [name for name, _ in model.named_parameters() if "bias" in name] == []
    assert [m.eps for m in model.modules() if isinstance(m, torch.nn.LayerNorm)] == [0.05] * 5


def test_a_name_spells_out_only_the_blocks_that_are_not_gpt2s():
    plain, named = (str(resolve(n, task="language")) for n in ("gpt", "gpt(norm_kind=layer)"))
    assert plain == named and "norm_kind" not in plain
    assert str(resolve("gpt(tied=false)", task="language")) == f"{plain[:-1]}, tied=false)"


@pytest.mark.parametrize(("preset", "size"), [("gpt2", 124_439_808), ("gpt3", 174_604_259_328)])
def test_a_preset_has_the_size_of_the_original(preset, size):
    settings = resolve(f"gpt(preset={preset})", task="language")
    assert count_parameters(settings, settings.vocabulary) == size


@pytest.mark.parametrize("name", ["gpt(context=48):learned", "gpt(preset=gpt2, context=48)"])
def test_a_learned_table_is_as_long_as_the_context(name):
    assert "learned(positions=48)" in str(resolve(name, task="language"))


@pytest.mark.parametrize("make", ["", ", activation=swiglu, tied=false"])
def test_weights_start_small_and_smaller_where_they_join_the_residual_sum(make):
    model = resolve(f"gpt(layers=8, dim=64{make}):learned", task="language").build(300)
    block = model.decoder.blocks[3]
    p, (up, _, down) = block.attention.projections, block.feed_forward
    tables = model.table, model.readout, model.decoder.embed.position.weight
    opening = *tables, p.query.weight, up.weight
    spreads = [weight.std().item() for weight in (*opening, p.output.weight, down.weight)]
    assert spreads == pytest.approx([0.02] * 5 + [0.005] * 2, rel=0.05)
