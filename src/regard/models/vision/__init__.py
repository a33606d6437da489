"""The architectures for pictures and clips."""

from regard.models.architecture import Architecture
from regard.models.vision.cnn import ClipCNNSettings, CNNSettings
from regard.models.vision.linear import ClipLinearSettings, LinearSettings
from regard.models.vision.vit import ClipViTSettings, ViTSettings

KINDS: tuple[type[Architecture], ...] = (
    *(ViTSettings, CNNSettings, LinearSettings),
    *(ClipViTSettings, ClipCNNSettings, ClipLinearSettings),
)
