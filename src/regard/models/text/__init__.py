"""The architectures for texts."""

from regard.models.architecture import Architecture
from regard.models.text.bag import BagSettings
from regard.models.text.encoder import EncoderSettings
from regard.models.text.sequential import ConvClassifierSettings, GRUClassifierSettings

KINDS: tuple[type[Architecture], ...] = (
    EncoderSettings,
    BagSettings,
    GRUClassifierSettings,
    ConvClassifierSettings,
)
