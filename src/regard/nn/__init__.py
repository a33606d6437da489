"""Replacements for the modules of `torch.nn`."""

from regard.nn.multihead import MultiheadAttention

__all__ = ["MultiheadAttention"]
