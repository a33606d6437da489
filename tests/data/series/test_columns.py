import pytest

from regard import RegardError, RegardWarning
from tests.series import read

HOURS = ["2024-01-31 22:00:00", "2024-01-31 23:00:00", "2024-02-01 00:00:00"]
MONTHS = ["2023-11-01", "2023-12-01", "2024-01-01"]


@pytest.mark.parametrize(
    ("lines", "dates"),
    [
        ("load,when|1,2023-11|2,2023-12|3,2024-01", MONTHS),
        (",load|2023-11,1|2023-12,2|2024-01,3", MONTHS),
        ("2023-11,1|2023-12,2|2024-01,3", MONTHS),
        ("Year,Month,load|2023,11,1|2023,12,2|2024,1,3", MONTHS),
        ("Month,Year,load|Nov,2023,1|Dec,2023,2|Jan,2024,3", MONTHS),
        ("Date,Time,load|31/01/2024,22:00,1|31/01/2024,23:00,2|01/02/2024,00:00,3", HOURS),
        ("day,load,at|2024-01-31,1,10 PM|2024-01-31,2,11 PM|2024-02-01,3,12 AM", HOURS),
        ("date,hour,load|2024-01-31,22,1|2024-01-31,23,2|2024-01-31,24,3", HOURS),
        ("Date;At;x|31/01/2024;22.00.00;1|31/01/2024;23.00.00;2|01/02/2024;00.00.00;3", HOURS),
        ("Date,Time,x|2024-01-31,2200,1|2024-01-31,2300,2|2024-02-01,0,3", HOURS),
        ("Date,Time,x|2024-01-31,22,1|2024-01-31,23,2|2024-02-01,0,3", HOURS),
        ("Date;Heure;x|2024-01-31;22h00;1|2024-01-31;23h00;2|2024-02-01;0h00;3", HOURS),
        ("year,month,day,hour,load|2024,1,31,22,1|2024,1,31,23,2|2024,2,1,0,3", HOURS),
        ("année,load|2001,1|2002,2|2003,3", ["2001-01-01", "2002-01-01", "2003-01-01"]),
        ("step,load|7,1|8,2|9,3", ["7", "8", "9"]),
    ],
)
def test_the_date_is_found(lines, dates):
    series = read(*lines.split("|"))
    assert series.spelt() == dates
    assert series.values.tolist() == [[1], [2], [3]]


def test_what_is_no_measurement_is_left_out_with_a_notice():
    lines = ("No,date,site,limit,load", "1,2024-01-01,Ur,9,4", "2,2024-01-02,Ai,9,5")
    with pytest.warns(RegardWarning, match=r"No \(row numbers\), site \(text\), limit \(constant"):
        assert read(*lines).channels == ["load"]
    assert read(*lines, columns="date,load,limit").values.tolist() == [[4, 9], [5, 9]]


def test_columns_are_named_or_numbered_and_joined_by_a_plus():
    lines = ("a,b,x,y", "2024,Q1,1,5", "2024,Q2,2,6")
    for columns in ("a+b,y", "1+2,4"):
        series = read(*lines, columns=columns)
        assert (series.spelt(), series.channels) == (["2024-01-01", "2024-04-01"], ["y"])


def test_a_model_finds_its_columns_in_any_order():
    lines = ("y,due,Date,x,z", "1,2025-01-01,2024-01-01,2,0", "1,2025-01-02,2024-01-02,4,1")
    series = read(*lines, like=["due", "X", "y"])
    assert (series.spelt()[0], series.values.tolist()) == ("2025-01-01", [[2, 1], [4, 1]])
    with pytest.raises(RegardError, match="has no column 'w'"):
        read(*lines, like=["due", "x", "w"])
    with pytest.raises(RegardError, match=r"reads 2 columns.* gives 1"):
        read(*lines, like=["due", "x", "w"], columns="Date,z")


def test_columns_of_one_name_are_told_apart():
    assert read("date,x,x", "2024-01,1,2", "2024-02,3,4").channels == ["x", "x (2)"]


@pytest.mark.parametrize(
    ("lines", "columns", "said"),
    [
        ("x,y|1.5,2|2.5,3", None, "no column that looks like dates"),
        ("date,site|2024-01-01,Ur|2024-01-02,Ai", None, "no column of numbers"),
        ("date,x|2024-01-01,1|2024-01-02,2", "date,x,x", "twice"),
        ("date,x|2024-01-01,1|2024-01-02,2", "date,y", "no column 'y'"),
        ("date,x|2024-01-01,1|2024-01-02,two|2024-01-03,3", None, "line 3: 'two' in x"),
    ],
)
def test_refusals(lines, columns, said):
    with pytest.raises(RegardError, match=said):
        read(*lines.split("|"), columns=columns)
