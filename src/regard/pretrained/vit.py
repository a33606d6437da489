"""ViT: Dosovitskiy et al. (2020), "An Image is Worth 16x16 Words", arXiv:2010.11929."""

from collections.abc import Collection
from typing import Any

from regard.errors import warn
from regard.models.vision.vit import ViTSettings
from regard.pretrained.family import ACTIVATIONS, Config, Family, From, Names, attention
from regard.pretrained.hub import Repository

_PREPROCESSOR = "preprocessor_config.json"
# In the order of pillow's numbers for them.
_RESAMPLINGS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
_USUAL = 0.5  # The mean and the deviation, on a scale from 0 to 1.


def _settings(config: Config, tensors: Collection[str]) -> ViTSettings:
    config.only(qkv_bias=True)
    return ViTSettings(
        **config.sizes(),
        patch=config.count("patch_size", 16),
        pooling="class",
        dropout=config.get("hidden_dropout_prob", 0.0),
        norm_eps=config.get("layer_norm_eps", 1e-12),
        activation=config.choice("hidden_act", ACTIVATIONS, "gelu"),
        inputs=(config.count("num_channels", 3), *_sides(config, "image_size", 224)),
        outputs=len(config.classes()) if "classifier.weight" in tensors else 0,
    )


def preprocessing(repository: Repository, settings: ViTSettings) -> dict[str, Any]:
    """How a picture becomes the model's input, under the keys that an image run saves."""
    if (values := repository.json(_PREPROCESSOR)) is None:
        warn(
            f"{repository.name} has no {_PREPROCESSOR}, so pictures are scaled from -1 to 1, as "
            "for the first ViT. Add the file if this model was trained otherwise."
        )
    config = Config(repository.name, values or {}, _PREPROCESSOR)
    config.only(do_center_crop=False, do_pad=False)
    if _sides(config, "size", list(settings.size)) != settings.size:
        raise config.unsupported("size", "the image_size of its config.json")
    if (resampling := config.get("resample", 2)) not in range(len(_RESAMPLINGS)):
        raise config.unsupported("resample", "pillow's filters, 0 to 5,")
    mean, deviation = [0.0] * settings.channels, [1.0] * settings.channels
    if config.get("do_normalize", True):
        mean = _numbers(config, "image_mean", _USUAL, settings.channels, positive=False)
        deviation = _numbers(config, "image_std", _USUAL, settings.channels)
    (factor,) = _numbers(config, "rescale_factor", 1 / 255, 1)
    white = 255 * factor if config.get("do_rescale", True) else 255
    return {
        "shape": [settings.channels, *settings.size],
        "mean": [x / white for x in mean],
        "deviation": [x / white for x in deviation],
        "resampling": _RESAMPLINGS[int(resampling)],
    }


def _sides(config: Config, key: str, default: object) -> tuple[int, ...]:
    """Rows and columns, which are written as one number, as two, or under their names."""
    size = config.get(key, default)
    if isinstance(size, dict):
        size = [size.get("height"), size.get("width")]
    sides = tuple(size) if isinstance(size, list) else (size, size)
    if len(sides) != 2 or not all(type(side) is int and side > 0 for side in sides):
        raise config.unsupported(key, "one whole number, or a height and a width,")
    return sides


def _numbers(
    config: Config, key: str, default: float, count: int, positive: bool = True
) -> list[float]:
    given = config.get(key, default)
    numbers = given if isinstance(given, list) else [given] * count
    fit = all(type(x) in (int, float) and (x > 0 or not positive) for x in numbers)
    if len(numbers) != count or not fit:
        each = " for each channel" * (count > 1)
        raise config.unsupported(key, f"a number{' above 0' * positive}{each}")
    return numbers


_OURS, _LAYER = "encoder.blocks.{n}", "encoder.layer.{n}"
_PATCHES = "embeddings.patch_embeddings.projection"
_NAMES: Names = {
    "patches.project.weight": From((f"{_PATCHES}.weight",), lambda kernel: kernel.flatten(1)),
    "patches.project.bias": f"{_PATCHES}.bias",
    "patches.class_token": From(("embeddings.cls_token",), lambda token: token.flatten()),
    "position.weight": From(("embeddings.position_embeddings",), lambda table: table.squeeze(0)),
    f"{_OURS}.attention_norm": f"{_LAYER}.layernorm_before",
    **attention(
        f"{_OURS}.attention",
        f"{_LAYER}.attention",
        *("attention.query", "attention.key", "attention.value", "output.dense"),
    ),
    f"{_OURS}.feed_forward_norm": f"{_LAYER}.layernorm_after",
    f"{_OURS}.feed_forward.0": f"{_LAYER}.intermediate.dense",
    f"{_OURS}.feed_forward.2": f"{_LAYER}.output.dense",
    "encoder.norm": "layernorm",
    "head": "classifier",
}

VIT = Family(
    "ViT",
    ("ViTModel", "ViTForImageClassification"),
    _settings,
    lambda config, tensors: _NAMES,
    prefix="vit.",
    unused=r"pooler\.|embeddings\.mask_token",
)
