import pytest
import torch

from regard.models.names import resolve
from regard.studies.describe.model import describe_model


def test_gpt3_has_175_billion_parameters():
    facts = describe_model("gpt(preset=gpt3)")
    assert (round(facts.parameters / 1e9), facts.length) == (175, 2048)
    assert facts.cache_bytes_per_token == 96 * 2 * 12_288 * 4
    matrices, pairs = 96 * 12 * 12_288**2 + 50_257 * 12_288, 96 * 2 * 12_288 * 2049 / 2
    assert facts.flops_per_token == 2 * (matrices + pairs)


def test_a_second_table_adds_parameters_and_no_arithmetic():
    tied, untied = (describe_model(f"gpt(dim=16, tied={x})", vocabulary=30) for x in (True, False))
    assert untied.parameters == tied.parameters + 30 * 16
    assert untied.flops_per_token == tied.flops_per_token


def test_the_base_transformer_has_its_published_shape():
    facts = describe_model("transformer(preset=base)")
    assert facts.parameters == 63_082_496
    assert [(s.name, s.role, s.layers) for s in facts.sites] == [
        ("encoder", "full", 6),
        ("decoder", "causal", 6),
        ("cross", "cross", 6),
    ]


@pytest.mark.parametrize(
    "model",
    [
        "transformer(layers=2, dim=32):cross-layer + multi-query",
        "transformer(layers=1, dim=32, cross=bahdanau):sliding-window(4)",
        "gru(dim=16):luong-general",
    ],
)
@torch.no_grad()
def test_the_cache_is_that_of_the_real_model(model):
    network, tokens = resolve(model).build(30), torch.randint(30, (1, 20))
    state = network.encode(tokens, tokens >= 0)
    network.decode(tokens, state)
    held = sum(cache.nbytes for cache in state.caches.values())
    assert describe_model(model, vocabulary=30, length=20).cache_bytes == held


@pytest.mark.parametrize("spec", ["linear", "performer(8) + rope", "hybrid(linear, scaled-dot)"])
def test_a_state_is_described_in_every_role(spec):
    facts = describe_model(f"transformer(dim=16, layers=2, cross=linear):{spec}")
    states = [site for site in facts.sites if not site.keys_read]
    assert [site.role for site in states] == ["full", "causal", "cross"]
    assert [site.cache_bytes_per_token for site in states] == [None, 0, 2 * 2 * 16 * 4]


def test_a_hybrid_says_which_layers_have_which_spec():
    first, second = describe_model("gpt(dim=16, layers=5):hybrid").sites
    assert (first.name, first.cache_bytes_per_token) == ("attention, at depth 0, 1, 2, 4", 0)
    assert second.name == "attention, at depth 3" and "latent" in second.spec
