import pandas as pd
import pytest

from regard.data.series.calendar import Calendar


@pytest.mark.parametrize(
    ("frequency", "name", "season"),
    [
        ("250ms", "0.25 seconds", 345_600),
        ("15min", "15 minutes", 96),
        ("h", "1 hour", 24),
        ("D", "1 day", 7),
        ("B", "1 business day", 5),
        ("W-TUE", "1 week", 52),
        ("28D", "4 weeks", 13),
        ("30D", "30 days", None),
        ("SMS", "1 half-month", 24),
        *((monthly, "1 month", 12) for monthly in ("MS", "ME", "BMS", "BME")),
        (pd.DateOffset(months=1), "1 month", 12),
        ("QE", "3 months", 4),
        ("QS-FEB", "3 months", 4),
        ("YE-JUN", "1 year", None),
    ],
    ids=str,
)
@pytest.mark.parametrize("gap", [[], [7]])
def test_it_goes_on_as_pandas_would(frequency, name, season, gap):
    dates = pd.date_range("2023-01-17", periods=40, freq=frequency)
    calendar = Calendar.of(dates[:25].delete(gap))
    assert (str(calendar), calendar.season) == (name, season)
    assert calendar.after(dates[24], 15).equals(dates[25:])
    assert calendar.later(dates[:25], 15).equals(dates[15:])


def test_a_few_weekdays_do_not_show_that_weekends_are_left_out():
    assert str(Calendar.of(pd.date_range("2024-01-01", periods=5))) == "1 day"


def test_the_month_after_an_early_close_is_the_next_one():
    closes = pd.DatetimeIndex(["2023-12-29", "2024-01-31", "2024-02-29", "2024-03-28"])
    assert Calendar.of(closes).after(closes[-1], 1)[0] == pd.Timestamp("2024-04-30")


def test_hours_keep_their_time_at_midnight():
    calendar = Calendar.of(pd.date_range("2024-01-01", periods=5, freq="h"))
    assert calendar.spell(pd.DatetimeIndex(["2024-01-02"])) == ["2024-01-02 00:00:00"]
