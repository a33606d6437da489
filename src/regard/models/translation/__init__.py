"""The architectures for translation."""

from regard.models.architecture import Architecture
from regard.models.translation.recurrent import GRUSettings, LSTMSettings, RNNSettings
from regard.models.translation.transformer import TransformerSettings

KINDS: tuple[type[Architecture], ...] = (
    TransformerSettings,
    RNNSettings,
    GRUSettings,
    LSTMSettings,
)
