"""T5, and its later forms with a gated feed-forward net: Raffel et al. (2020), arXiv:1910.10683."""

from collections.abc import Collection

from regard.heads.multi_head import MultiHead
from regard.layers.make import Activation
from regard.models.translation.transformer import TransformerSettings
from regard.position.t5_bias import T5Bias
from regard.pretrained.family import Config, Family, From, Names, attention, stacked
from regard.scoring.scaled_dot import ScaledDot

_FEED_FORWARD: dict[str, Activation] = {"relu": "relu", "gated-gelu": "geglu"}


def _tied(config: Config) -> bool:
    return bool(config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True)))


def _settings(config: Config, tensors: Collection[str]) -> TransformerSettings:
    dim, heads, width = config.count("d_model"), config.count("num_heads"), config.count("d_kv")
    layers = config.count("num_layers")
    decoder_layers = config.count("num_decoder_layers", layers)
    plain = ScaledDot(1.0) + MultiHead(None if heads * width == dim else width)
    bias = T5Bias(
        config.count("relative_attention_num_buckets", 32),
        config.count("relative_attention_max_distance", 128),
    )
    return TransformerSettings(
        layers=layers,
        decoder_layers=None if decoder_layers == layers else decoder_layers,
        dim=dim,
        heads=heads,
        hidden=config.count("d_ff"),
        norm="pre",
        dropout=config.get("dropout_rate", 0.1),
        encoder=plain + bias,
        decoder=plain + bias,
        cross=plain,
        norm_kind="rms",
        norm_eps=config.get("layer_norm_epsilon", 1e-6),
        activation=config.choice("feed_forward_proj", _FEED_FORWARD, "relu"),
        bias=False,
        tied=_tied(config),
    )


def _names(config: Config, tensors: Collection[str]) -> Names:
    # T5 divides by sqrt(dim) at the output, where we multiply by it at the input.
    scale = config.count("d_model") ** -0.5
    gated = config.get("feed_forward_proj", "relu") != "relu"
    names: dict[str, str | From] = {
        "table": From(("shared.weight",), lambda table: table * scale),
        "output_table": "lm_head.weight" if "lm_head.weight" in tensors else "shared.weight",
        "decoder.blocks.{n}.cross_norm": "decoder.block.{n}.layer.1.layer_norm",
        **attention(
            "decoder.blocks.{n}.cross", "decoder.block.{n}.layer.1.EncDecAttention", *"qkvo"
        ),
    }
    for stack, last in (("encoder", 1), ("decoder", 2)):
        ours, theirs = f"{stack}.blocks.{{n}}", f"{stack}.block.{{n}}.layer"
        net = f"{theirs}.{last}.DenseReluDense"
        names |= attention(f"{ours}.attention", f"{theirs}.0.SelfAttention", *"qkvo")
        names |= {
            # Its layers share the first one's table. Ours each get a copy.
            f"{ours}.attention.stages.t5-bias.table": (
                f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
            ),
            f"{ours}.attention_norm": f"{theirs}.0.layer_norm",
            f"{ours}.feed_forward.0": stacked(f"{net}.wi_0", f"{net}.wi_1")
            if gated
            else f"{net}.wi",
            f"{ours}.feed_forward.2": f"{net}.wo",
            f"{ours}.feed_forward_norm": f"{theirs}.{last}.layer_norm",
            f"{stack}.norm": f"{stack}.final_layer_norm",
        }
    return names


T5 = Family(
    "T5",
    ("T5ForConditionalGeneration", "T5WithLMHeadModel"),
    _settings,
    _names,
    unused=r"lm_head\.|.*embed_tokens\.|.*EncDecAttention\.relative_attention_bias",
)
