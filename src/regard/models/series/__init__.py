"""The architectures for time series."""

from regard.models.architecture import Architecture
from regard.models.series.linear import LinearSettings
from regard.models.series.naive import LastValueSettings, SeasonalSettings
from regard.models.series.transformer import ForecasterSettings
from regard.models.series.unattending import ConvSettings, GRUSettings

KINDS: tuple[type[Architecture], ...] = (
    *(ForecasterSettings, GRUSettings, ConvSettings),
    *(LinearSettings, SeasonalSettings, LastValueSettings),
)
