from dataclasses import replace

import pytest

from regard import RegardError, RegardWarning
from regard.data.sources import File
from regard.data.tables.loading import read_sheet
from tests.samples import workbook

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*though other columns")


def numbers(content, decimal=None):
    data = content.replace("|", "\n").encode() if isinstance(content, str) else content
    return replace(read_sheet(File("data.csv", data), names=["x"]), decimal=decimal).numbers(1)


@pytest.mark.parametrize(
    ("content", "point", "comma"),
    [
        ("k\tx|a\t1.147|b\t485", [1.147, 485], [1147, 485]),
        ("k,x|a,1.147|b,0", [1.147, 0], [1147, 0]),
        (workbook(Sheet=[["k", "x"], ["a", "1.147"], ["b", 485]]), [1.147, 485], [1147, 485]),
        ("k\tx|30.01.2023\t1.147|31.01.2023\t2.500", [1.147, 2.5], [1147, 2500]),
        ("k;x|09.2023;1.147|10.2023;2.500", [1.147, 2.5], [1147, 2500]),
        ("k\tx|a\t1.147 €|b\t2.500 €", [1.147, 2.5], [1147, 2500]),
        ("k;x|a;1,147|b;2,500", [1147, 2500], [1.147, 2.5]),
        ('k,x|30.01.2023,"1,147"|31.01.2023,"2,500"', [1147, 2500], [1.147, 2.5]),
        ("k,x,y|a,1.140,0.5|b,485,1|c,7,2", [1.14, 485, 7], [1140, 485, 7]),
    ],
    ids=range(9),
)
def test_a_doubtful_decimal_mark_is_named_and_the_flag_settles_it(content, point, comma):
    said = rf"line 2: '1.14.* point for {point[0]} or --decimal comma for {comma[0]}\."
    with pytest.raises(RegardError, match=said):
        numbers(content)
    assert (numbers(content, "point"), numbers(content, "comma")) == (point, comma)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("k,x|2023-01-30,1.147|2023-01-31,2.500|2023-02-01,NA", [1.147, 2.5, float("nan")]),
        ("k\tx\tn|1/30/2023\t1.147\t4|1/31/2023\t2.500\t5", [1.147, 2.5]),
        ("k,x|a,1.147|b,2|c,2.25", [1.147, 2, 2.25]),
        ("k,x,y|a,1.147,0.5|b,2,1", [1.147, 2]),
        ("k,x|a,1.147|b,-9999|c,-999", [1.147, -9999, -999]),
    ],
)
def test_three_decimals_in_an_english_table_need_no_flag(content, values):
    assert numbers(content) == pytest.approx(values, nan_ok=True)


def test_a_comma_in_a_csv_is_between_thousands_unless_the_flag_says_otherwise():
    content = 'k,x|a,"6,201"|b,"3,754"'
    with pytest.warns(RegardWarning, match=r"read as 6201\. For 6\.201, add --decimal comma"):
        assert numbers(content) == [6201, 3754]
    assert (numbers(content, "point"), numbers(content, "comma")) == ([6201, 3754], [6.201, 3.754])


def test_the_flag_yields_to_the_column_itself_but_not_to_other_columns():
    assert numbers("k,x|a,1.147|b,0.5", "comma") == [1.147, 0.5]
    with pytest.warns(RegardWarning, match=r"read as 1\.001, by --decimal point, though"):
        assert numbers("k;x;y|a;1.001;0,5", "point") == [1.001]
