import pytest

from regard import RegardError
from regard.catalog.specs import as_spec
from regard.domain.grid import has_grid, off_grid, on_grid


@pytest.mark.parametrize(
    ("spec", "grid", "placed"),
    [
        ("swin", (56, 56), "swin(7, [56, 56])"),
        ("swin", (7, 7), "swin(4, [7, 7])"),
        ("swin(5)", (7, 7), "swin(5, [7, 7])"),
        ("neighbourhood", (8, 4, 4), "neighbourhood(3, [8, 4, 4])"),
        ("neighbourhood", (12, 30), "neighbourhood(5, [12, 30])"),
        ("hybrid(axial, rope-nd)", (2, 3, 4), "hybrid(axial([2, 3, 4]), rope-nd(3, [3, 4]))"),
    ],
)
def test_a_model_writes_in_its_grid_and_sizes_that_prune_it(spec, grid, placed):
    assert on_grid(as_spec(spec), grid) == as_spec(placed)
    assert has_grid(as_spec(spec)) and not has_grid(off_grid(as_spec(spec)))


@pytest.mark.parametrize("spec", ["axial([4, 3])", "rope-nd(grid=[3])"])
def test_a_part_that_names_another_grid_is_refused(spec):
    with pytest.raises(RegardError, match="grid of 3 x 4"):
        on_grid(as_spec(spec), (3, 4))


@pytest.mark.parametrize("grid", ["7", "[7]", "[1, 2, 3, 4]", "[7, 0]", "[7, 1.5]", "up"])
def test_a_grid_is_two_or_three_counts(grid):
    with pytest.raises(RegardError, match="grid must be"):
        as_spec(f"axial(grid={grid})")
