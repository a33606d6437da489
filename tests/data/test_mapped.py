import errno
import io

import numpy as np
import pytest

from regard import RegardError
from regard.data import mapped
from regard.data.batches import Batches

pytestmark = pytest.mark.usefixtures("small_blocks")


def test_mapped_arrays_agree_with_numpy():
    values = np.random.default_rng(0).integers(-50, 50, 300)
    assert mapped.unique([values[:99], [], values[99:]]).tolist() == np.unique(values).tolist()
    assert mapped.unique([]).tolist() == []
    order = mapped.permutation(300, np.random.default_rng(1))
    assert order.tolist() == np.random.default_rng(1).permutation(300).tolist()


def test_batches_are_in_order_of_length_then_skew_then_ties():
    random = np.random.default_rng(0)
    lengths, ties = random.integers(1, 9, (300, 2)), random.permutation(300)
    expected = np.lexsort((ties, lengths[:, 0] - lengths[:, 1], lengths.max(1)))
    assert np.concatenate(list(Batches(lengths, 40).by_length(ties))).tolist() == expected.tolist()


def test_a_full_disk_gets_one_message(monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("tempfile.TemporaryFile", lambda dir: Full())
    with pytest.raises(RegardError, match=r"No space left.*REGARD_CACHE"):
        mapped.zeros(1000)
