import pytest
import torch
from transformers import KimiLinearConfig, KimiLinearForCausalLM

import regard
from regard import RegardError
from regard.models.names import resolve
from tests.harness import equal
from tests.oracles import eager, share_blocks
from tests.recurrences import each_scan_backend, kimi_weights, slowed
from tests.workbench import VOCABULARY, language_model, sentences

KIMI = "gpt(layers=5, heads=2, norm_kind=rms, activation=swiglu, bias=false, tied=false):hybrid"


@pytest.fixture(scope="module")
def twins():
    """Our gpt, and a Kimi Linear with its weights and with dense feed-forward nets."""
    torch.manual_seed(0)
    config = KimiLinearConfig(
        vocab_size=VOCABULARY,
        hidden_size=16,
        intermediate_size=64,
        num_hidden_layers=5,
        layer_types=["linear_attention"] * 3 + ["full_attention", "linear_attention"],
        mlp_layer_types=["dense"] * 5,
        linear_num_heads=2,
        linear_head_dim=8,
        num_attention_heads=2,
        num_key_value_heads=2,
        kv_lora_rank=4,
        qk_nope_head_dim=8,
        qk_rope_head_dim=4,
        v_head_dim=8,
        pad_token_id=0,
        bos_token_id=1,
        eos_token_id=2,
    )
    model, twin = language_model(KIMI), KimiLinearForCausalLM(eager(config)).eval()
    assert sum(weight.numel() for weight in model.parameters()) == twin.num_parameters()
    for name, weight in model.named_parameters():
        if name.endswith(("norm.weight", "readout.weight")):  # Small gains would mute the branches.
            weight.data += 1
    share_blocks(model, twin)
    for block, layer in zip(model.decoder.blocks, twin.model.layers, strict=True):
        theirs, p = layer.self_attn, block.attention.projections
        if layer.block_type == "linear_attention":
            theirs.load_state_dict(kimi_weights(slowed(block.attention)))
        else:
            theirs.q_proj, theirs.kv_a_proj_with_mqa, theirs.kv_b_proj = p.query[0], p.down, p.up
            theirs.kv_a_layernorm.weight, theirs.o_proj = p.norm.weight, p.output
    return model, twin


@each_scan_backend
@torch.no_grad()
def test_a_gpt_gives_the_logits_of_kimi_linear(twins, backend):
    (model, twin), (tokens, _) = twins, sentences(70, 70)
    with regard.use_backend(backend):
        equal(model.logits(model(tokens)), twin(tokens).logits)


@torch.no_grad()
def test_it_does_so_with_padding_on_the_left(twins):
    (model, twin), (tokens, mask) = twins, sentences(3, 20)
    mask = mask.flip(1)
    equal(model.logits(model(tokens, mask))[mask], twin(tokens, mask.long()).logits[mask])


@torch.no_grad()
def test_it_does_so_with_both_reading_their_caches(twins):
    (model, twin), (tokens, mask) = twins, sentences(14, 20)
    mask, past, cache = mask.flip(1), model.new_past(), None
    for first, last in ((0, 7), (7, 8), (8, 18), (18, 19), (19, 20)):
        new, real = tokens[:, first:last], mask[:, first:last]
        expected = twin(new, mask[:, :last].long(), cache=cache, use_cache=True)
        equal(model.logits(model(new, real, past=past))[real], expected.logits[real])
        cache = expected.cache


@pytest.mark.parametrize(
    ("model", "turns"),
    [
        ("gpt(layers=9):hybrid", "kkkskkksk"),
        ("gpt(layers=2):hybrid", "ks"),
        ("gpt(layers=5):hybrid(mamba2, sliding-window(4), ratio=1)", "msmsm"),
        ("gpt(layers=6):hybrid(scaled-dot, gla, ratio=2)", "ssgssg"),
    ],
)
def test_the_last_layer_of_each_round_has_the_second_spec(model, turns):
    blocks = language_model(model).decoder.blocks
    assert "".join(block.attention.mechanism.mixer.score.name[0] for block in blocks) == turns


@torch.no_grad()
def test_only_the_cache_of_the_latent_layer_grows():
    model = language_model(KIMI)
    past, sizes = model.new_past(), []
    for _ in range(2):
        model(sentences(10)[0], past=past)
        sizes.append([cache.nbytes // 4 for cache in past.caches.values()])
    fixed = 2 * 8 * 8 + 3 * 3 * 16
    assert sizes == [[fixed, fixed, fixed, tokens * (4 + 4), fixed] for tokens in (10, 20)]


@pytest.mark.parametrize("model", ["gpt(layers=1):hybrid", "gpt(layers=3):hybrid(ratio=3)"])
def test_a_stack_that_would_never_reach_the_second_spec_is_refused(model):
    with pytest.raises(RegardError, match="Use at least"):
        resolve(model, task="language")
