"""Tiny models of pictures and clips."""

import torch

from regard.models.architecture import Scale
from regard.models.names import resolve

PICTURE, CLIP = (3, 12, 20), (2, 3, 8, 12)  # No two axes are alike, so that a swap shows.
CLASSES = 5


def settings(model, shape=PICTURE):
    scale = Scale(dim=32, layers=2, dropout=0.0, inputs=shape, outputs=CLASSES)
    return resolve(model, scale, "image" if len(shape) == 3 else "video").sized()


@torch.no_grad()
def network(model, shape=PICTURE):
    """In evaluation mode, with random weights throughout: zeros and ones hide mistakes."""
    built = settings(model, shape).build(0)
    for weight in built.parameters():
        weight.add_(torch.randn_like(weight), alpha=0.15)
    return built.eval()
