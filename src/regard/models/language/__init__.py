"""The architectures of language models."""

from regard.models.architecture import Architecture
from regard.models.language.convolutional import ConvSettings
from regard.models.language.gpt import GPTSettings
from regard.models.language.recurrent import (
    GRULanguageSettings,
    LSTMLanguageSettings,
    RNNLanguageSettings,
)

KINDS: tuple[type[Architecture], ...] = (
    GPTSettings,
    RNNLanguageSettings,
    GRULanguageSettings,
    LSTMLanguageSettings,
    ConvSettings,
)
