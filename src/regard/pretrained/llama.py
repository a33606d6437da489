"""Llama, and the models that take its form: Touvron et al. (2023), arXiv:2302.13971."""

from collections.abc import Collection

from regard.core.heads import Heads
from regard.core.positions import Transform
from regard.heads.grouped_query import GroupedQuery
from regard.heads.multi_head import MultiHead
from regard.layers.make import Activation
from regard.models.language.gpt import GPTSettings
from regard.position.rope import RoPE
from regard.position.rope_scaling import Method, RoPEScaling
from regard.pretrained.family import Config, Family, Names, attention, stacked

_GATES: dict[str, Activation] = {"silu": "swiglu", "gelu_pytorch_tanh": "geglu"}
_SCALINGS: dict[str, Method | None] = {
    "default": None,
    "linear": "linear",
    "dynamic": "dynamic",
    "yarn": "yarn",
    "llama3": "llama3",
}


def _settings(config: Config, tensors: Collection[str]) -> GPTSettings:
    config.only(mlp_bias=config.get("attention_bias", False), rope_interleaved=False)
    return GPTSettings(
        **config.sizes(),
        context=config.count("max_position_embeddings"),
        dropout=0.0,
        attention=_heads(config) + _rotation(config),
        norm_kind="rms",
        norm_eps=config.get("rms_norm_eps", 1e-6),
        activation=config.choice("hidden_act", _GATES, "silu"),
        bias=config.get("attention_bias", False),
        tied=config.get("tie_word_embeddings", False),
    )


def _heads(config: Config) -> Heads:
    dim, heads = config.count("hidden_size"), config.count("num_attention_heads")
    width = config.count("head_dim", dim // heads)
    groups = config.count("num_key_value_heads", heads)
    head_dim = None if heads * width == dim else width
    return MultiHead(head_dim) if groups == heads else GroupedQuery(groups, head_dim)


def _rotation(config: Config) -> Transform:
    """Older files have `rope_theta` and `rope_scaling`, and newer ones `rope_parameters`."""
    given = {**config.get("rope_scaling", {}), **config.get("rope_parameters", {})}
    rope = Config(config.model, {**config.values, "rope_type": given.get("type"), **given})
    rope.only(partial_rotary_factor=1, low_freq_factor=1, high_freq_factor=4, truncate=True)
    rope.only(beta_fast=32, beta_slow=1, attention_factor=None, mscale=None, mscale_all_dim=None)
    base, context = rope.get("rope_theta", 10_000.0), config.count("max_position_embeddings")
    if (method := rope.choice("rope_type", _SCALINGS, "default")) is None:
        return RoPE(base)
    trained = rope.count("original_max_position_embeddings", context)
    return RoPEScaling(
        method, rope.get("factor"), context if method == "dynamic" else trained, base
    )


_OURS, _THEIRS = "decoder.blocks.{n}", "layers.{n}"
_NAMES: Names = {
    "table": "embed_tokens.weight",
    "output_table": "lm_head.weight",
    f"{_OURS}.attention_norm": f"{_THEIRS}.input_layernorm",
    **attention(f"{_OURS}.attention", f"{_THEIRS}.self_attn", *(f"{x}_proj" for x in "qkvo")),
    f"{_OURS}.feed_forward_norm": f"{_THEIRS}.post_attention_layernorm",
    f"{_OURS}.feed_forward.0": stacked(f"{_THEIRS}.mlp.gate_proj", f"{_THEIRS}.mlp.up_proj"),
    f"{_OURS}.feed_forward.2": f"{_THEIRS}.mlp.down_proj",
    "decoder.norm": "norm",
}

LLAMA = Family(
    "Llama",
    ("LlamaForCausalLM",),
    _settings,
    lambda config, tensors: _NAMES,
    prefix="model.",
    unused=r"lm_head\.|.*rotary_emb\.inv_freq",
)
