"""A series split by time and scaled from its training part, with defaults that suit its size."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from regard.data.series import generated
from regard.data.series.reader import Reading, read_series
from regard.data.series.series import Series
from regard.data.sizes import part_sizes
from regard.errors import RegardError, counted, warn
from regard.models.architecture import Scale
from regard.tasks.forecast.windows import Scaling, Windows
from regard.tasks.options import Options, paths
from regard.tasks.supervised.examples import Dataset, digest

Part = tuple[Series, range]
_REMEMBERED = ("dates", "gaps", "repeats", "decimal")
_LONGEST_HORIZON, _LONGEST_LOOKBACK = 96, 512
_SEQUENCES, _LARGEST_BATCH = 128, 16  # In a batch, of which each channel of a window is one.
_PASSES, _FEWEST_STEPS, _MOST_STEPS = 2, 200, 2000


def reading_of(options: Options, facts: Mapping[str, Any] | None = None) -> Reading:
    """As the options say, and otherwise as the model with these facts read its own data."""
    given = {field.name: getattr(options, field.name) for field in fields(Reading)}
    earlier = facts["reading"] if facts else {}
    return Reading(**given | {name: earlier[name] for name in earlier if given[name] is None})


def file_of(options: Options, flag: str = "data") -> str | None:
    files = paths(getattr(options, flag), flag)
    if len(files) > 1:
        raise RegardError(
            f"A series is one table, but --{flag} names {len(files)} files. Join them, with a row "
            "for each date and a column for each channel."
        )
    return files[0] if files else None


def series_of(options: Options, facts: Mapping[str, Any] | None = None) -> Series:
    if source := file_of(options):
        like, part = (facts["names"], "test") if facts else ((), "train")
        return read_series(source, reading_of(options, facts), like, part)
    for name in ("valid", "test", *(field.name for field in fields(Reading))):
        if getattr(options, name) is not None:
            raise RegardError(f"--{name} would do nothing for the generated series. Add --data.")
    return generated.generate()


def dataset_of(options: Options, earlier: Mapping[str, Any] | None) -> Dataset:
    """`earlier` are the facts of a model that is to be trained further, and so sets the shape."""
    series, reading = series_of(options, earlier), reading_of(options, earlier)
    lookback, horizon = (
        _kept_shape(options, series, earlier) if earlier else _shape(options, series)
    )
    parts = _parts(options, series, reading, horizon)
    scaling = Scaling.of(series.values[: parts[0][1].stop])
    train, valid, test = (Windows.over(*part, scaling, lookback, horizon) for part in parts)
    facts = {
        "names": series.names,
        "step": str(series.calendar),
        "scaling": asdict(scaling),
        "lookback": lookback,
        "horizon": horizon,
        "reading": {name: value for name in _REMEMBERED if (value := getattr(reading, name))},
    }

    channels, season = len(series.channels), series.calendar.season
    batch_size = min(max(_SEQUENCES // channels, 1), _LARGEST_BATCH)
    is_generated = options.data is None
    contents = [x for part in (train, valid, test) for x in (part.truth, part.origins)]
    return Dataset(
        name=Path(series.place).name,
        generated=is_generated,
        train=train,
        valid=valid,
        test=test,
        fingerprint=digest(facts, series.span(0, len(series)), *contents),
        facts=facts,
        scale=Scale(
            dim=32,
            layers=2,
            dropout=0.2,
            inputs=(lookback, channels),
            outputs=horizon,
            season=season if season and season <= lookback else None,
        ),
        steps=min(max(_PASSES * len(train) // batch_size, _FEWEST_STEPS), _MOST_STEPS),
        batch_size=batch_size,
        dropped=sum((Counter(each.dropped) for each in {s for s, _ in parts}), Counter()),
        notes=[*[generated.ABOUT] * is_generated, *_notes(parts, lookback, horizon)],
    )


def _shape(options: Options, series: Series) -> tuple[int, int]:
    """The look-back and the horizon. By default they are whole cycles, where any fit."""
    if options.data is None:
        return options.lookback or generated.LOOKBACK, options.horizon or generated.HORIZON
    season, (train, *held) = series.calendar.season, _sizes(options, len(series), 1)
    most = min(len(series) // 20, _LONGEST_HORIZON, *filter(None, held))
    if season and season <= most:
        most = season * min(most // season, 4)
    horizon = options.horizon or max(most, 1)
    wanted = max(7 * horizon // 2, 2 * (season or 0))
    return options.lookback or max(min(wanted, 2 * train // 5, _LONGEST_LOOKBACK), 1), horizon


def _kept_shape(options: Options, series: Series, facts: Mapping[str, Any]) -> tuple[int, int]:
    for name in ("lookback", "horizon"):
        if getattr(options, name) not in (None, facts[name]):
            raise RegardError(
                f"The model's weights are for a {name} of {facts[name]}, which training further "
                f"cannot change. Leave out --{name}."
            )
    if len(series.channels) != len(facts["names"]) - 1:
        raise RegardError(f"The model reads other columns than {series.place} has. Give --data.")
    return facts["lookback"], facts["horizon"]


def _sizes(options: Options, rows: int, horizon: int) -> tuple[int, int, int]:
    """By default 70%, 10% and 20%, where each of the last two holds at least one horizon."""
    has_valid, has_test = options.valid is not None, options.test is not None
    if options.split is None:
        train = None
        valid = 0 if has_valid else max(rows // 10, horizon)
        test = 0 if has_test else max(rows // 5, horizon)
    else:
        train, valid, test = part_sizes(options.split, rows, has_valid, has_test, "row")
    if valid + test >= rows:
        raise RegardError(
            f"The series has {rows:,} rows, and validation and test take {valid:,} and {test:,}, "
            "which leaves none to train on. Give more rows, a lower --horizon or another --split."
        )
    return min(train or rows, rows - valid - test), valid, test


def _parts(options: Options, series: Series, reading: Reading, horizon: int) -> list[Part]:
    """In order from the start. A part with a file of its own may look back into the one before."""
    train, *held = _sizes(options, len(series), horizon)
    parts, stop = [(series, range(train))], train
    for flag, size in zip(("valid", "test"), held, strict=True):
        if source := file_of(options, flag):
            apart = read_series(source, reading, series.names, flag)
            if apart.dates[0].tz_localize(None) <= series.dates[train - 1].tz_localize(None):
                warn(
                    f"{apart.place} begins before the training part ends, so it is not all future."
                )
            parts.append(_after(parts[-1][0], apart))
        else:
            parts.append((series, range(stop, stop := stop + size)))
    return parts


def _after(before: Series, series: Series) -> Part:
    if before.calendar.later(before.dates[-1], 1) != series.dates[0]:
        return series, range(len(series))
    values = np.concatenate([before.values, series.values])
    dates = series.dates.tz_convert(before.dates.tz) if before.dates.tz else series.dates
    joined = replace(series, dates=before.dates.union(dates), values=values)
    return joined, range(len(before), len(joined))


def _notes(parts: Sequence[Part], lookback: int, horizon: int) -> list[str]:
    series = parts[0][0]
    spans = [
        f"{name} has {len(rows):,} rows, {each.span(rows.start, rows.stop)}"
        for name, (each, rows) in zip(("training", "validation", "test"), parts, strict=True)
        if rows
    ]
    return [
        f"An example is a window: {lookback:,} steps of {series.calendar} in "
        f"{counted(len(series.channels), 'channel')}, and the next {horizon:,} to forecast.",
        f"The split is by time: {'; '.join(spans)}.",
        "Errors are in standard deviations of each channel's training part.",
    ]
