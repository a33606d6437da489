import pytest

from regard.machine.memory import physical_memory


@pytest.mark.parametrize(
    ("own", "limits", "expected"),
    [
        ("0::/", {"memory.max": "2000"}, 2000),
        ("0::/job/step", {"job/memory.max": "3000", "job/step/memory.max": "max"}, 3000),
        ("5:cpu:/job\n4:memory:/job", {"memory/job/memory.limit_in_bytes": "4000"}, 4000),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": "5000"}, 5000),
        ("4:memory:/", {"memory/memory.limit_in_bytes": str(2**63 - 4096)}, 10000),
        ("0::/mine", {"other/memory.max": "1"}, 10000),
    ],
)
def test_memory_is_the_least_that_the_machine_or_a_control_group_allows(
    tmp_path, monkeypatch, own, limits, expected
):
    for name, text in (limits | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr("regard.machine.memory._OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr("regard.machine.memory._GROUPS", tmp_path)
    monkeypatch.setattr("os.sysconf", lambda name: 100)
    assert physical_memory() == expected
