from dataclasses import dataclass

import pytest

import regard
from regard.catalog.specs import as_spec
from regard.studies.specimens.miniature import extent, shrunk


@dataclass(frozen=True)
class Band(regard.Pattern):
    name = "band"
    width: int = 300
    fixed: float | None = None

    def allows(self, query, key):
        return (query - key).abs() < (self.fixed or self.width)


def test_the_extent_of_a_pattern_that_declares_none_is_measured():
    assert extent(Band()) == 300
    assert shrunk(Band(), 20) == Band(18)


def test_a_part_that_no_argument_shrinks_is_left_as_it_is():
    assert shrunk(Band(fixed=200.0), 20) == Band(fixed=200.0)


@pytest.mark.parametrize("entry", regard.mechanisms(), ids=lambda entry: entry.name)
def test_every_entry_can_be_made_to_prune_a_short_input(entry):
    assert extent(shrunk(as_spec(entry.name).parts[0], 64)) <= 64
