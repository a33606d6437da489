from math import nan

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from regard import RegardError, RegardWarning
from regard.data.series.reader import Reading, read_series
from tests.series import dated, monthly, read

GAPPED = ("2024-01-01", "2024-01-02", "2024-01-05", "2024-01-06")


def test_a_european_export_newest_first_with_a_title_units_and_a_total():
    series = read(
        *("Verbrauch 2024", "", "Datum;Last", ";kWh"),
        *("15.01.2024;1.234,5", "14.01.2024;2,5", "13.01.2024;-1", "Total;1.236", "Source: 2024;"),
    )
    assert series.spelt() == ["2024-01-13", "2024-01-14", "2024-01-15"]
    assert series.values[:, 0].tolist() == [-1, 2.5, 1234.5]
    assert series.steps_of_rows == [None, 2, 1, 0, None, None]
    assert series.dropped == {"above the table": 1, "note or total": 3}


def test_a_workbook_reads_like_its_table(tmp_path):
    frame = monthly(5)
    frame.to_excel(tmp_path / "s.xlsx")
    series = read_series(tmp_path / "s.xlsx", Reading())
    assert series.dates.equals(frame.index)
    assert series.names == ["month", "sales", "rate"]
    assert_array_equal(series.values, frame.to_numpy())


def test_rows_out_of_order_are_sorted_with_a_notice():
    with pytest.warns(RegardWarning, match="not in order"):
        assert dated("2024-02", "2024-01", "2024-03").values[:, 0].tolist() == [1.5, 0.5, 2.5]


def test_a_gap_is_named_with_its_lines():
    said = r"2 missing in 1 gap: 2 between '2024-01-02' \(line 3\) and '2024-01-05' \(line 4\)"
    with pytest.raises(RegardError, match=said):
        dated(*GAPPED)


def test_a_carried_value_comes_from_the_past_and_stays_unknown():
    with pytest.warns(RegardWarning, match="lacks 2 of its 6 values"):
        series = dated(*GAPPED, gaps="carry")
    assert_array_equal(series.values[:, 0], [0.5, 1.5, nan, nan, 2.5, 3.5])
    assert_array_equal(series.filled[:, 0], [0.5, 1.5, 1.5, 1.5, 2.5, 3.5])
    assert series.steps_of_rows == [0, 1, 4, 5]


def test_skipping_takes_trading_days_as_steps():
    days = pd.bdate_range("2024-12-16", "2025-01-03").drop(["2024-12-25", "2025-01-01"])
    with pytest.raises(RegardError, match="steps of 1 business day, and 2 missing"):
        dated(*days.date)
    series = dated(*days.date, gaps="skip")
    assert series.dates.equals(days)
    assert series.calendar.after(days[-1], 1)[0] == pd.Timestamp("2025-01-06")


@pytest.mark.parametrize("gaps", [None, "carry"])
def test_a_date_between_steps_or_far_off_is_named(gaps):
    minutes = [f"2024-01-01 00:0{n}" for n in range(4)]
    with pytest.raises(RegardError, match=r"between them: '2024-01-01 00:04:30' \(line 6"):
        dated(*minutes, "2024-01-01 00:04:30", gaps=gaps)
    with pytest.raises(RegardError, match=r"leaps from .*line 5.* to '2204-01-01 00:04' \(line 6"):
        dated(*minutes, "2204-01-01 00:04", gaps=gaps)


def test_empty_cells_are_named_and_none_is_filled_from_the_future():
    lines = ("date,x,y", "2024-01,1,", "2024-02,2,7", "2024-03,n/a,8", "2024-04,4,9", "2024-05,,")
    with pytest.raises(RegardError, match=r"2 empty cells: y on line 2; x on line 4"):
        read(*lines)
    with pytest.warns(RegardWarning, match="lacks 1 of"):
        series = read(*lines, gaps="carry")
    assert series.filled.tolist() == [[2, 7], [2, 8], [4, 9]]
    assert series.dropped == {"before a column's first value": 1, "no values": 1}


@pytest.mark.parametrize(("how", "kept"), [("first", 1.5), ("last", 2.5), ("mean", 2), ("sum", 4)])
def test_a_repeat_is_named_and_the_flag_settles_it(how, kept):
    cells = ("2024-01", "2024-02", "2024-02", "2024-03")
    with pytest.raises(RegardError, match="'2024-02' is on lines 3, 4"):
        dated(*cells)
    series = dated(*cells, repeats=how)
    assert series.values[:, 0].tolist() == [0.5, kept, 3.5]
    assert (series.steps_of_rows, series.dropped) == ([0, 1, 1, 2], {"repeated date": 1})


@pytest.mark.parametrize(
    ("cells", "flags", "said"),
    [
        (["2024-01-01"], {}, "only one date"),
        (["2024-01-01", "", "2024-01-03"], {}, "line 3 has values but nothing in date"),
        (GAPPED, {"gaps": "interpolate"}, "gaps must be carry or skip"),
        (GAPPED, {"repeats": "median"}, "repeats must be first or"),
    ],
)
def test_refusals(cells, flags, said):
    with pytest.raises(RegardError, match=said):
        dated(*cells, **flags)


def test_etth1(shared_data):
    series = read_series(shared_data / "ett" / "ETTh1.csv", Reading())
    assert (series.values.shape, str(series.calendar)) == ((17_420, 7), "1 hour")
    assert series.channels[-1] == "OT"
    assert np.isfinite(series.values).all()


@pytest.mark.parametrize("freq", ["Y", "Q", "M", "W", "D", "h"])
@pytest.mark.parametrize("as_index", [True, False])
def test_periods_in_parquet_are_dated_by_their_starts(tmp_path, freq, as_index):
    periods = pd.period_range("2001-01-01", periods=5, freq=freq, name="month")
    frame = monthly(5).set_axis(periods)
    (frame if as_index else frame.reset_index()).to_parquet(tmp_path / "s.parquet")
    series = read_series(tmp_path / "s.parquet", Reading())
    assert list(series.dates) == list(periods.start_time)
    assert_array_equal(series.values, frame.to_numpy())


def test_a_last_row_with_no_date_is_a_total():
    series = read("date,users", "2024-01-01,3", "2024-01-02,4", ",7")
    assert (series.values.tolist(), series.dropped) == ([[3], [4]], {"note or total": 1})


@pytest.mark.parametrize("name", ["", "index"])
def test_a_first_column_of_unix_times_needs_no_name(name):
    with pytest.warns(RegardWarning, match="Unix time"):
        series = read(f"{name},x", "1704067200000,3.5", "1704153600000,4.5")
    assert list(series.dates.strftime("%F")) == ["2024-01-01", "2024-01-02"]


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
def test_a_frame_that_pandas_saved_as_json_keeps_its_dates(tmp_path, orient):
    frame = monthly(5)
    frame.to_json(tmp_path / "s.json", orient=orient, date_format="iso")
    assert read_series(tmp_path / "s.json", Reading()).dates.equals(frame.index)
