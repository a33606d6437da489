import pytest
import torch
from torch import nn

from regard import RegardError
from regard.models.names import count_parameters, resolve
from tests.harness import equal
from tests.workbench import TINY, network_of, sentences


def copy_attention(ours, theirs):
    p = ours.projections
    for kind in ("weight", "bias"):
        parts = [getattr(linear, kind) for linear in (p.query, p.key, p.value)]
        getattr(theirs, f"in_proj_{kind}").data = torch.cat(parts).detach()
    theirs.out_proj = p.output


def pytorch_twin(network, norm):
    twin = nn.Transformer(16, 2, 2, 2, 24, 0.0, batch_first=True, norm_first=norm == "pre")
    for ours, theirs in ((network.encoder, twin.encoder), (network.decoder, twin.decoder)):
        theirs.norm = ours.norm if norm == "pre" else None  # The original has no final norm.
        for block, layer in zip(ours.blocks, theirs.layers, strict=True):
            copy_attention(block.attention, layer.self_attn)
            layer.linear1, _, layer.linear2 = block.feed_forward
            layer.norm1, layer.norm2 = block.attention_norm, block.feed_forward_norm
            if block.cross:
                copy_attention(block.cross, layer.multihead_attn)
                layer.norm2, layer.norm3 = block.cross_norm, block.feed_forward_norm
    return twin


def embed(table, tokens):
    angles = torch.arange(tokens.shape[1])[:, None] / 10000 ** (torch.arange(0, 16, 2) / 16)
    return table[tokens] * 16**0.5 + torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("norm", ["pre", "post"])
def test_it_equals_pytorchs_transformer_with_the_same_weights(norm):
    network = network_of(f"transformer(layers=2, dim=16, heads=2, hidden=24, norm={norm})")
    (source, mask), (target, _), table = sentences(9, 4), sentences(6, 6), network.table
    expected = pytorch_twin(network, norm)(
        embed(table, source),
        embed(table, target),
        tgt_mask=torch.ones(6, 6, dtype=torch.bool).triu(1),
        src_key_padding_mask=~mask,
        memory_key_padding_mask=~mask,
    )
    found, expected = network.logits(network(source, mask, target)), expected @ table.T
    equal(found, expected)
    dout = torch.randn_like(found)
    equal(*(torch.autograd.grad(x, table, dout) for x in (found, expected)))


def test_the_base_preset_has_the_size_of_the_original():
    assert count_parameters(resolve("transformer(preset=base)"), 37_000) == 63_082_496


def test_a_setting_overrides_the_preset():
    settings = resolve("transformer(preset=base, layers=2)", TINY)
    assert (settings.layers, settings.dim, settings.heads, settings.norm) == (2, 512, 8, "post")


def test_a_spec_goes_to_the_self_attention_sites_that_accept_it():
    both, one = resolve("transformer:rope"), resolve("transformer:causal + rope")
    assert ["rope" in str(s) for s in (both.encoder, both.decoder, both.cross)] == [1, 1, 0]
    assert ["rope" in str(s) for s in (one.encoder, one.decoder, one.cross)] == [0, 1, 0]
    assert "sinusoidal" in str(one.encoder)
    assert "sinusoidal" not in str(one.decoder)


@pytest.mark.parametrize(("part", "site"), [("forgetting", "decoder"), ("deberta", "encoder")])
def test_a_part_with_a_role_of_its_own_goes_to_that_site_alone(part, site):
    settings = resolve(f"transformer:{part}")
    assert [s for s in ("encoder", "decoder", "cross") if part in str(vars(settings)[s])] == [site]


def test_layers_know_their_depth():
    """The second of two layers borrows its keys and values, and so has no projections for them."""
    plain, sharing = (resolve(n, TINY) for n in ("transformer", "transformer:cross-layer"))
    assert count_parameters(plain, 30) - count_parameters(sharing, 30) == 2 * 2 * 17 * 16


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("transformer(encoder=causal)", "encoder site"),
        ("transformer(decoder=full)", "decoder site"),
        ("transformer(decoder=prefix-lm)", "use it in a gpt"),
        ("transformer(cross=rope)", "cross-attention"),
        ("transformer(cross=learned)", "embeddings"),
        ("transformer(encoder=rope, decoder=rope):cosine", "No self-attention site"),
        ("transformer(dim=10, heads=4)", "heads"),
        ("transformer(norm=middle)", "pre or post"),
        ("transformer(preset=huge)", "base"),
    ],
)
def test_settings_that_cannot_work_are_refused(name, reason):
    with pytest.raises(RegardError, match=reason):
        resolve(name)
