import pytest

from tests import interface


def test_nothing_public_is_removed_or_changed_and_each_addition_is_recorded():
    recorded, current = interface.recorded(), interface.current()
    assert not list(interface.breaks(recorded, current)), "Users rely on these. Keep them working."
    assert recorded == current, "To promise this for good, run `make interface`."


@pytest.mark.parametrize(
    ("now", "compatible"),
    [
        (["a", "b=1", "*", "c=2"], True),
        (["a=0", "b=1", "d=3", "*", "e=4", "c=2", "**more"], True),
        (["a", "b=1", "c=2"], True),
        (["a", "b=1"], False),
        (["b=1", "a", "*", "c=2"], False),
        (["a", "b=5", "*", "c=2"], False),
        (["a", "b", "*", "c=2"], False),
        (["a", "*", "b=1", "c=2"], False),
        (["a", "b=1", "*", "c=2", "d"], False),
        (None, False),
    ],
)
def test_a_change_is_compatible_if_every_old_call_means_what_it_did(now, compatible):
    new = {"g": []} | ({} if now is None else {"f": now})
    assert any(interface.breaks({"f": ["a", "b=1", "*", "c=2"]}, new)) != compatible
