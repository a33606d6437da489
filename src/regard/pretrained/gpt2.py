"""GPT-2: Radford et al. (2019), "Language Models are Unsupervised Multitask Learners"."""

from collections.abc import Collection

from regard.models.language.gpt import GPTSettings
from regard.position.learned import Learned
from regard.pretrained.family import ACTIVATIONS, Config, Family, From, Names
from regard.scoring.scaled_dot import ScaledDot


def _settings(config: Config, tensors: Collection[str]) -> GPTSettings:
    config.only(scale_attn_by_inverse_layer_idx=False, add_cross_attention=False)
    dim, context = config.count("n_embd"), config.count("n_positions")
    return GPTSettings(
        layers=config.count("n_layer"),
        dim=dim,
        heads=config.count("n_head"),
        hidden=config.count("n_inner", 4 * dim),
        context=context,
        dropout=config.get("resid_pdrop", 0.1),
        attention=ScaledDot(None if config.get("scale_attn_weights", True) else 1.0)
        + Learned(context),
        norm_eps=config.get("layer_norm_epsilon", 1e-5),
        activation=config.choice("activation_function", ACTIVATIONS, "gelu_new"),
        tied=config.get("tie_word_embeddings", True),
    )


def _linear(name: str, part: int = 0, parts: int = 1) -> From:
    """Its matrices are stored transposed, and those of q, k and v as one."""
    return From((f"h.{{n}}.{name}",), lambda x: x.t().chunk(parts)[part])


_BLOCK = "decoder.blocks.{n}"
_NAMES: Names = {
    "table": "wte.weight",
    "output_table": "lm_head.weight",
    "decoder.embed.position": "wpe",
    f"{_BLOCK}.attention_norm": "h.{n}.ln_1",
    f"{_BLOCK}.attention.projections.query": _linear("attn.c_attn", 0, 3),
    f"{_BLOCK}.attention.projections.key": _linear("attn.c_attn", 1, 3),
    f"{_BLOCK}.attention.projections.value": _linear("attn.c_attn", 2, 3),
    f"{_BLOCK}.attention.projections.output": _linear("attn.c_proj"),
    f"{_BLOCK}.feed_forward_norm": "h.{n}.ln_2",
    f"{_BLOCK}.feed_forward.0": _linear("mlp.c_fc"),
    f"{_BLOCK}.feed_forward.2": _linear("mlp.c_proj"),
    "decoder.norm": "ln_f",
}

GPT2 = Family(
    "GPT-2",
    ("GPT2LMHeadModel", "GPT2Model"),
    _settings,
    lambda config, tensors: _NAMES,
    prefix="transformer.",
    unused=r"lm_head\.|h\.\d+\.attn\.(masked_)?bias",  # The last are its causal masks.
)
