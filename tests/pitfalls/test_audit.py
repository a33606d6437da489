import pytest

from tests.pitfalls.audit import TABLE, Audit

MARKED = """
import pytest

@pytest.mark.pitfall("A1", "A2")
def test_passes(): pass

@pytest.mark.pitfall("A2", "B1")
def test_skips(): pytest.skip()

@pytest.mark.gpu
@pytest.mark.pitfall("B2")
def test_needs_a_device(): pass
"""


@pytest.mark.parametrize(
    ("rows", "selection", "line", "status"),
    [
        ("A1 A2 B1", "", "Pitfalls: 2 of 3 rows pass.", 0),
        ("A1 A2 B1", "pitfall", "Pitfalls that were skipped: B1", 1),
        ("A1 A2 B1 B2 B3", "", "Pitfalls that have no test: B2, B3", 1),
        ("A1 B1", "", "Pitfalls that are not in the table: A2", 1),
    ],
)
def test_a_row_without_a_passing_test_fails_the_run(
    tmp_path, capsys, rows, selection, line, status
):
    (table := tmp_path / "table.md").write_text("".join(f"| {r} | kind |\n" for r in rows.split()))
    (test := tmp_path / f"test_{tmp_path.name}.py").write_text(MARKED)
    arguments = [str(test), "-m", selection, "--disable-plugin-autoload", "--import-mode=importlib"]
    assert pytest.main(arguments, [Audit(table)]) == status
    assert line in capsys.readouterr().out.splitlines()


@pytest.mark.skipif(not TABLE.exists(), reason="the table is not at ../shared/pitfalls.md")
def test_every_row_of_the_table_is_read():
    lines = [line for line in TABLE.read_text("utf-8").splitlines() if line.startswith("| ")]
    assert len(set(Audit().rows)) == sum(not line.startswith("| # ") for line in lines) > 0
