import pytest

from regard import RegardError
from regard.studies.bench.cases import translate


@pytest.mark.parametrize("int8", [False, True])
def test_translations_that_only_begin_alike_do_not_agree(int8):
    translate._check("peer", [[1, 2, 3]], [[1, 2, 3]], int8)
    with pytest.raises(RegardError, match="only 20%"):
        translate._check("peer", [[1, 8, 9]], [[1, 2, 3]], int8)
