import pytest

from regard import RegardError, RegardWarning
from tests.series import read


def values(*cells):
    lines = (f"2024-01-{day:02};{cell}" for day, cell in enumerate(cells, 1))
    return read("date;x", *lines).values[:, 0].tolist()


@pytest.mark.parametrize("unit", [" EUR", " °C", "°F", "kWh", " km/h", " m²"])
def test_a_unit_that_a_whole_column_has_is_dropped(unit):
    assert values(f"20,7{unit}", f"-3{unit}", f"1.200,5{unit}") == [20.7, -3, 1200.5]


def test_mixed_units_are_not_taken_for_one():
    with pytest.raises(RegardError, match="Write the values as plain numbers"):
        values("2 kg", "300 g", "4 kg")


def test_less_than_one_is_a_half_with_a_notice():
    with pytest.warns(RegardWarning, match=r"'<1' in 2 of its cells, which is read as 0\.5"):
        assert values("<1", "<1", "37") == [0.5, 0.5, 37]


def test_an_accountants_dash_is_zero():
    assert values(" $ -   ", " $ 243.54 ", "-   €") == [0, 243.54, 0]
