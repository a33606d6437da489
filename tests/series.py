"""What the tests of forecasting share: small tables, and quick runs."""

import numpy as np
import pandas as pd

import regard
from regard.data.series.reader import Reading, read_series
from regard.data.sources import File

TINY = "forecaster(layers=1, dim=8, heads=2)"
CAUSAL = "forecaster(layers=1, dim=8, heads=2, causal=true)"
QUICK = {"steps": 4, "validations": 2, "precision": "float32", "progress": False}


def read(*lines, like=(), **flags):
    return read_series(File("s.csv", "\n".join(lines).encode()), Reading(**flags), like)


def dated(*cells, **flags):
    """The series whose dates are written so, and whose values count its rows."""
    return read("date,load", *(f'"{cell}",{n}.5' for n, cell in enumerate(cells)), **flags)


def monthly(rows=100):
    """Two channels of very different sizes, each with a yearly cycle and noise."""
    noise, cycle = (
        np.random.default_rng(0).normal(size=(2, rows)),
        np.sin(np.arange(rows) * np.pi / 6),
    )
    channels = {
        "sales": 5000 + 800 * cycle + 40 * noise[0],
        "rate": 0.02 * cycle + 0.001 * noise[1],
    }
    dates = pd.date_range("2010-01-31", periods=rows, freq="ME", name="month")
    return pd.DataFrame(channels, dates).round(5)


def saved(frame, path):
    frame.to_csv(path)
    return path


def train(data, out, model=TINY, **settings):
    return regard.train("forecast", model, data=data, out=out, **QUICK | settings)
