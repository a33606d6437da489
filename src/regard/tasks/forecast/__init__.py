"""Forecasting: the next steps of a dated series, from the last ones."""
