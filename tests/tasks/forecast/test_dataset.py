from math import nan

import numpy as np
import pytest
import torch

from regard import RegardError, RegardWarning
from regard.tasks.forecast.dataset import dataset_of
from regard.tasks.options import Options
from tests.series import monthly, saved


@pytest.fixture
def prepared(tmp_path):
    def prepared(frame=None, **settings):
        data = saved(monthly() if frame is None else frame, tmp_path / "s.csv")
        return dataset_of(Options(data=data, **settings), None)

    return prepared


def test_parts_follow_each_other_and_only_their_history_looks_back(prepared):
    data = prepared(split="50,20,10", lookback=12, horizon=4)
    origins = [part.origins.tolist() for part in (data.train, data.valid, data.test)]
    assert origins == [list(range(12, 47)), list(range(50, 67)), list(range(70, 77))]
    values = monthly().to_numpy()
    standard = torch.tensor((values - values[:50].mean(0)) / values[:50].std(0)).float()
    (history,), future, _ = data.test.batch(torch.tensor([0]))
    torch.testing.assert_close((history[0], future[0]), (standard[58:70], standard[70:74]))


def test_nothing_after_the_training_part_changes_what_is_learned_from(prepared):
    altered = monthly()
    altered.iloc[70:] *= 1000
    first, second = prepared(), prepared(altered)
    assert first.facts == second.facts
    assert first.fingerprint != second.fingerprint
    torch.testing.assert_close(list(first.train.in_order()), list(second.train.in_order()))


@pytest.mark.parametrize(("rows", "shape"), [(12, (3, 1)), (100, (24, 5)), (1000, (168, 48))])
def test_the_default_window_suits_the_length(prepared, rows, shape):
    data = prepared(monthly(rows))
    assert (data.facts["lookback"], data.facts["horizon"]) == shape
    assert min(map(len, (data.train, data.valid, data.test))) > 0


def test_a_long_horizon_widens_the_held_out_parts(prepared):
    data = prepared(horizon=24)
    assert (len(data.valid), len(data.test)) == (1, 1)


def test_a_filled_value_is_input_and_never_truth(prepared):
    frame = monthly()
    frame.iloc[85:88] = nan
    with pytest.warns(RegardWarning, match="never scored"):
        test = prepared(frame, gaps="carry", lookback=6, horizon=2).test
    assert {84, 85, 86, 87} & set(test.origins.tolist()) == {84, 87}
    (history,), future, _ = test.batch((test.origins == 87).nonzero()[0])
    assert future[0, :, 0].isnan().tolist() == [True, False]
    assert (history[0, -2:] == history[0, -3]).all()


def test_parts_in_files_of_their_own_equal_one_file(prepared, tmp_path):
    frame, shape = monthly(), {"lookback": 12, "horizon": 3}
    whole = prepared(split="70,10,20", **shape)
    valid, test = saved(frame[70:80], tmp_path / "v.csv"), saved(frame[80:], tmp_path / "t.csv")
    apart = prepared(frame[:70], valid=valid, test=test, **shape)
    for name in ("train", "valid", "test"):
        torch.testing.assert_close(*(list(getattr(d, name).in_order()) for d in (whole, apart)))
    assert len(prepared(frame[:70], test=test, **shape).test) == 20 - 12 - 3 + 1
    with pytest.warns(RegardWarning, match="not all future"):
        prepared(test=saved(frame[:30], test), **shape)


def test_a_channel_that_is_constant_in_training_is_not_divided_by_zero(prepared):
    frame = monthly().assign(rate=np.repeat([0.1, 0.3], [90, 10]))
    assert prepared(frame).facts["scaling"]["deviation"][1] == 1


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"lookback": 80}, "no window in the 70 rows"),
        ({"horizon": 60}, "leaves none to train on"),
        ({"split": "80,5,15", "horizon": 6}, "no window in the 5 rows"),
        ({"split": "80,20,20"}, "asks for 120 rows"),
    ],
)
def test_refusals(prepared, settings, said):
    with pytest.raises(RegardError, match=said):
        prepared(**settings)


def test_etth1_has_the_customary_windows(shared_data):
    data = dataset_of(Options(data=shared_data / "ett", split="8640,2880,2880"), None)
    assert (data.facts["lookback"], data.facts["horizon"]) == (336, 96)
    assert (len(data.train), len(data.valid), len(data.test)) == (8209, 2785, 2785)
