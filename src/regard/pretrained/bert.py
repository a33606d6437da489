"""BERT, and DistilBERT: Devlin et al. (2018), arXiv:1810.04805; Sanh et al. (2019), 1910.01108."""

from collections.abc import Collection
from typing import Any

from regard.core.parts import Spec
from regard.models.text.encoder import EncoderSettings
from regard.position.learned import Learned
from regard.pretrained.family import ACTIVATIONS, Config, Family, Names, attention

_OURS = "encoder.blocks.{n}"
_EMBEDDINGS = {
    "table": "embeddings.word_embeddings.weight",
    "types": "embeddings.token_type_embeddings",
    "encoder.embed.position": "embeddings.position_embeddings",
    "embedding_norm": "embeddings.LayerNorm",
}


def _common(config: Config, tensors: Collection[str], names: Names, dense: str) -> dict[str, Any]:
    """The head is the one that the checkpoint has."""
    config.only(is_decoder=False, position_embedding_type="absolute", tie_word_embeddings=True)
    attention = Spec((Learned(config.count("max_position_embeddings")),))
    common = {"attention": attention, "norm": "post", "pooling": "first", "dense": dense}
    if "classifier.weight" not in tensors:
        return common | {"head": "words" if names["word_bias"] in tensors else "none"}
    return common | {"labels": len(config.classes())}


def _bert(config: Config, tensors: Collection[str]) -> EncoderSettings:
    return EncoderSettings(
        **config.sizes(),
        dropout=config.get("hidden_dropout_prob", 0.1),
        norm_eps=config.get("layer_norm_eps", 1e-12),
        activation=config.choice("hidden_act", ACTIVATIONS, "gelu"),
        types=config.count("type_vocab_size", 2),
        **_common(config, tensors, _BERT, "tanh"),
    )


def _distilbert(config: Config, tensors: Collection[str]) -> EncoderSettings:
    return EncoderSettings(
        layers=config.count("n_layers"),
        dim=config.count("dim"),
        heads=config.count("n_heads"),
        hidden=config.count("hidden_dim"),
        dropout=config.get("dropout", 0.1),
        norm_eps=1e-12,
        activation=config.choice("activation", ACTIVATIONS, "gelu"),
        **_common(config, tensors, _DISTILBERT, "relu"),
    )


_LAYER = "encoder.layer.{n}"
_BERT: Names = {
    **_EMBEDDINGS,
    **attention(
        f"{_OURS}.attention",
        f"{_LAYER}.attention",
        *("self.query", "self.key", "self.value", "output.dense"),
    ),
    f"{_OURS}.attention_norm": f"{_LAYER}.attention.output.LayerNorm",
    f"{_OURS}.feed_forward.0": f"{_LAYER}.intermediate.dense",
    f"{_OURS}.feed_forward.2": f"{_LAYER}.output.dense",
    f"{_OURS}.feed_forward_norm": f"{_LAYER}.output.LayerNorm",
    "transform.0": "cls.predictions.transform.dense",
    "transform.2": "cls.predictions.transform.LayerNorm",
    "word_bias": "cls.predictions.bias",
    "classify.0": "pooler.dense",
    "classify.2": "classifier",
}
_DISTILLED = "transformer.layer.{n}"
_DISTILBERT: Names = {
    **_EMBEDDINGS,
    **attention(
        f"{_OURS}.attention", f"{_DISTILLED}.attention", "q_lin", "k_lin", "v_lin", "out_lin"
    ),
    f"{_OURS}.attention_norm": f"{_DISTILLED}.sa_layer_norm",
    f"{_OURS}.feed_forward.0": f"{_DISTILLED}.ffn.lin1",
    f"{_OURS}.feed_forward.2": f"{_DISTILLED}.ffn.lin2",
    f"{_OURS}.feed_forward_norm": f"{_DISTILLED}.output_layer_norm",
    "transform.0": "vocab_transform",
    "transform.2": "vocab_layer_norm",
    "word_bias": "vocab_projector.bias",
    "classify.0": "pre_classifier",
    "classify.2": "classifier",
}

BERT = Family(
    "BERT",
    ("BertModel", "BertForMaskedLM", "BertForPreTraining", "BertForSequenceClassification"),
    _bert,
    lambda config, tensors: _BERT,
    prefix="bert.",
    unused=r"pooler\.|cls\.(seq_relationship|predictions\.decoder)\.|embeddings\.\w+_ids",
)
DISTILBERT = Family(
    "DistilBERT",
    ("DistilBertModel", "DistilBertForMaskedLM", "DistilBertForSequenceClassification"),
    _distilbert,
    lambda config, tensors: _DISTILBERT,
    prefix="distilbert.",
    unused=r"vocab_projector\.weight|embeddings\.\w+_ids",
)
