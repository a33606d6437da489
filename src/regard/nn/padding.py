"""Padded inputs, for the modules that map them before they attend."""

from torch import Tensor

from regard.layers import checks


def zero_padding(x: Tensor, dim: int, key_mask: Tensor | None) -> Tensor:
    """x, checked, with zeros for its padding. A NaN there would reach the weights' gradients."""
    checks.check_sequence("x", x, dim)
    checks.check_key_mask(key_mask, x, "x")
    return x if key_mask is None else x.where(key_mask[..., None], 0)
