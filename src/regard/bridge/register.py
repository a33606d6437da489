"""Telling transformers about regard. Of this package, only this file loads without transformers."""

from regard.errors import RegardError


def register_transformers() -> None:
    """Make `attn_implementation="regard"` work in transformers. Calling it again does no harm."""
    try:
        from transformers import AttentionInterface, AttentionMaskInterface

        from regard.bridge.attention import attention
        from regard.bridge.masks import make_mask
    except ImportError as error:
        raise RegardError(
            f"register_transformers needs a recent transformers 5 ({error}). "
            "Run: pip install --upgrade transformers"
        ) from error
    AttentionInterface.register("regard", attention)
    AttentionMaskInterface.register("regard", make_mask)
