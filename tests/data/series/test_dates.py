import pandas as pd
import pytest

from regard import RegardError, RegardWarning
from tests.series import dated, read

DAYS = pd.date_range("2024-01-30", periods=3)
HOURS = pd.date_range("2024-01-30 23:00", periods=3, freq="h")


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y"),
        *(
            "%B %d, %Y",
            "%A, %d %B %Y",
            "%a %b %d %Y",
            "%d%b%Y",
            "%Y-%m-%dT00:00:00",
            "%Y年%m月%d日",
        ),
    ],
)
def test_a_day_reads_alike_however_it_is_spelt(form):
    assert dated(*DAYS.strftime(form)).dates.equals(DAYS)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%S.000", "%m/%d/%Y %I:%M %p", "%d %b %Y, %I%p"),
        *("%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%dT%H%M%S", "%d.%m.%Y %H:%M:%S", "%Y-%m-%d %H:%M IST"),
    ],
)
def test_and_so_does_a_time(form):
    assert dated(*HOURS.strftime(form)).dates.equals(HOURS)


@pytest.mark.parametrize(
    ("cells", "first", "step"),
    [
        (("1999", "2000", "2001"), "1999-01-01", "1 year"),
        (("1999.0", "2000.0", "2001.0"), "1999-01-01", "1 year"),
        (("2023-12", "2024-01", "2024-02"), "2023-12-01", "1 month"),
        (("Aug 2023", "Sept. 2023", "October 2023"), "2023-08-01", "1 month"),
        (("12/2023", "1/2024", "2/2024"), "2023-12-01", "1 month"),
        (("202312", "202401", "202402"), "2023-12-01", "1 month"),
        (("2023M12", "2024M01", "2024M02"), "2023-12-01", "1 month"),
        (("2023Q4", "2024-Q1", "Q2 2024"), "2023-10-01", "3 months"),
        (("2020-W52", "2020-W53", "2021W01"), "2020-12-21", "1 week"),
        (("1st May 2024", "May 2nd, 2024", "2024-05-03"), "2024-05-01", "1 day"),
        (
            ("2024-05-01 23:00", "2024-05-01 24:00", "2024-05-02 1:00"),
            "2024-05-01 23:00:00",
            "1 hour",
        ),
        (("0", "10", "20"), "0", "10 steps"),
    ],
)
def test_periods_and_mixed_spellings(cells, first, step):
    series = dated(*cells)
    assert (series.spelt()[0], str(series.calendar), len(series)) == (first, step, 3)


@pytest.mark.parametrize(
    ("cells", "second"),
    [
        (("45292", "45293"), "2024-01-02"),
        (("45292", "45292.0417", "45292.0833"), "2024-01-01 01:00:00"),
        (("1704067200", "1704070800"), "2024-01-01 01:00:00+00:00"),
        (("1704067200000", "1704070800000"), "2024-01-01 01:00:00+00:00"),
    ],
)
def test_serial_dates_and_unix_time_are_read_with_a_notice(cells, second):
    with pytest.warns(RegardWarning, match="line 2.* is read as .*--dates steps"):
        assert dated(*cells).spelt()[1] == second


def test_numbers_can_be_said_to_count_steps():
    assert dated("45292", "45293", dates="steps").spelt() == ["45292", "45293"]


def test_an_ambiguous_date_is_named_and_the_flag_settles_it():
    cells = ("03/03/2024", "03/04/2024", "03/05/2024")
    with pytest.raises(RegardError, match=r"line 3: '03/04/2024'.*3 April 2024.*4 March 2024"):
        dated(*cells)
    assert str(dated(*cells, dates="day-first").calendar) == "1 month"
    assert str(dated(*cells, dates="month-first").calendar) == "1 day"


def test_an_order_that_a_row_contradicts_is_refused():
    with pytest.raises(RegardError, match=r"line 3: '13/01/2024'.*read month-first"):
        dated("12/01/2024", "13/01/2024", dates="month-first")
    with pytest.raises(RegardError, match=r"line 4: '01/15/2024'.*read day-first"):
        dated("13/01/2024", "14/01/2024", "01/15/2024")


@pytest.mark.parametrize("form", ["%d/%m/%y", "%m/%d/%y", "%y-%m-%d", "%d-%b-%y"])
def test_years_of_two_digits_are_read_with_a_notice(form):
    days = pd.date_range("2024-01-20", periods=20)
    with pytest.warns(RegardWarning, match="read as 2024 to 2024"):
        assert dated(*days.strftime(form)).dates.equals(days)


@pytest.mark.parametrize("cell", ["2024-02-30", "soon", "2024-01-02 25:00", "2024-01-02 13:00 PM"])
def test_what_is_no_date_is_named(cell):
    with pytest.raises(RegardError, match=f"line 3: '{cell}' in date is not a date"):
        dated("2024-01-01", cell, "2024-01-03", "2024-01-04")


def test_a_format_reads_what_nothing_else_does():
    assert dated("2024 day 060", "2024 day 061", dates="%Y day %j").spelt()[0] == "2024-02-29"
    with pytest.raises(RegardError, match=r"line 2.* does not fit --dates"):
        dated("2024-01-01", "2024-01-02", dates="%Y day %j")


@pytest.mark.parametrize("flag", ["dayfirst", "Europe/Nowhere", "day-first,Mars", "", "%Q"])
def test_an_unknown_style_is_refused(flag):
    with pytest.raises(RegardError, match="--dates"):
        dated("2024-01-01", "2024-01-02", dates=flag)


@pytest.mark.parametrize("start", ["2024-03-30 22:00", "2024-10-26 22:00"])
class TestTheClocksChange:
    @pytest.fixture
    def hours(self, start):
        return pd.date_range(start, periods=8, freq="h", tz="Europe/Paris")

    @pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M%z", "%Y-%m-%d %H:%M %Z"])
    def test_offsets_keep_the_hours_even(self, hours, form):
        series = dated(*hours.strftime(form))
        assert (series.dates == hours).all()
        assert series.spelt()[-1] == str(hours[-1])

    @pytest.mark.parametrize("order", [1, -1])
    def test_without_them_the_zone_is_asked_for(self, hours, order):
        cells = hours.strftime("%Y-%m-%d %H:%M")[::order]
        with pytest.raises(RegardError, match="If the clocks changed"):
            dated(*cells)
        series = dated(*cells, dates="Europe/Paris")
        assert series.spelt() == list(map(str, hours))
        assert series.values[::order, 0].tolist() == [n + 0.5 for n in range(8)]

    def test_days_stay_days(self, start):
        days = pd.date_range(start[:10], periods=4, tz="Europe/Paris")
        wanted = list(days.strftime("%Y-%m-%d"))
        assert dated(*map(str, days)).spelt() == wanted
        assert dated(*map(str, days.tz_convert("UTC")), dates="Europe/Paris").spelt() == wanted


def test_days_in_one_zone_are_forecast_across_a_change_of_the_clocks():
    series = dated("2024-03-28", "2024-03-29", "2024-03-30", dates="Europe/Paris")
    after = series.calendar.after(series.dates[-1], 2)
    assert series.calendar.spell(after) == ["2024-03-31", "2024-04-01"]


def test_a_zone_on_only_some_rows_is_refused():
    with pytest.raises(RegardError, match=r"line 3.* no known time zone"):
        dated("2024-01-01 00:00Z", "2024-01-01 01:00", "2024-01-01 02:00Z")


@pytest.mark.filterwarnings("ignore:.*two digits")
@pytest.mark.parametrize("form", ["%d%m%Y", "%m%d%Y", "%y%m%d", "%d%m%y"])
@pytest.mark.parametrize("zeros", ["", "0"])
def test_days_without_separators_are_no_count_of_steps(form, zeros):
    days = pd.date_range("2023-01-01", periods=70)
    with pytest.warns(RegardWarning, match="line 2.* is read as 2023-01-01.*--dates steps"):
        assert dated(*days.strftime(form).str.lstrip(zeros)).dates.equals(days)


def test_nor_are_weeks():
    weeks = pd.date_range("2020-10-05", periods=20, freq="7D")
    with pytest.warns(RegardWarning, match="'202041' in date is read as 2020-10-05"):
        assert dated(*weeks.strftime("%G%V")).dates.equals(weeks)
    with pytest.warns(RegardWarning, match="is read as 2021-01-04"):
        assert read("Week,x", "202101,1", "202102,2").spelt() == ["2021-01-04", "2021-01-11"]


def test_uneven_steps_may_be_dates_in_a_format():
    cells = ("2023364", "2023365", "2024001")
    with pytest.raises(RegardError, match="If they are dates, give their format"):
        dated(*cells)
    assert dated(*cells, dates="%Y%j").spelt() == ["2023-12-30", "2023-12-31", "2024-01-01"]


@pytest.mark.parametrize(
    ("start", "years", "form", "flag"),
    [
        (1960, 12, "%b-%y", None),
        (1949, 12, "%m/%d/%y", None),
        (1910, 110, "%d-%b-%y", None),
        (2024, 27, "%b-%y", None),
        (1960, 12, "%m %y", "%m %y"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_years_of_two_digits_follow_one_another(start, years, form, flag, order):
    months = pd.date_range(str(start), periods=12 * years, freq="MS")
    with pytest.warns(RegardWarning, match=f"read as {start} to {start + years - 1}"):
        assert dated(*months.strftime(form)[::order], dates=flag).dates.equals(months)


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_of_two_orders_the_one_that_leaves_no_gap_is_taken(form):
    months = pd.date_range("2001", periods=14, freq="MS")
    assert dated(*months.strftime(form)).dates.equals(months)


@pytest.mark.parametrize(
    "form", ["%a %b %d %H:%M:%S %Y", "%a %b %d %H:%M:%S CET %Y", "%d/%m/%Y %H.%M.%S"]
)
def test_a_time_may_stand_before_the_year_or_have_dots(form):
    assert dated(*HOURS.strftime(form)).dates.equals(HOURS)


@pytest.mark.parametrize(
    ("form", "names"),
    [
        ("1er {} 2023", "janvier février mars avril mai juin juillet août sept. oct. nov. déc."),
        ("{} 2023", "janv. févr. mars avr. mai juin juil. août septembre oct. novembre décembre"),
        ("1. {} 2023", "Januar Februar März April Mai Juni Juli August Sep Oktober Nov Dezember"),
        ("1 de {} de 2023", "enero feb marzo abril mayo junio julio agosto sep oct nov diciembre"),
        ("{}-2023", "gen feb mar apr mag giu lug ago set ott nov dic"),
    ],
)
def test_months_in_other_languages(form, names):
    months = pd.date_range("2023", periods=12, freq="MS")
    assert dated(*map(form.format, names.split())).dates.equals(months)
