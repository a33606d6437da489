import runpy
from pathlib import Path

import pytest

from regard.data.text import read_lines
from tests.published import T5, real
from tests.workbench import refusal, succeeds, write_lines

SCRIPT = runpy.run_path(Path(__file__).parents[2] / "scripts" / "alignment_error.py")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_error_rate_of_a_case_worked_by_hand():
    # Of 5 links, 2 are sure, 1 is only possible, and 2 are wrong. The gold has 4 sure ones.
    found, gold = ["0-0 1-1 2-2", "0-0 1-0"], ["1-1 2p2 3-4 1p2", "2-1 2-2"]
    assert SCRIPT["error_rate"](found, gold) == pytest.approx(1 - (2 + 3) / (5 + 4))


def test_a_models_own_translations_get_the_links_of_translate(run, pairs):
    write_lines(Path("in"), [pairs[0].source, "", pairs[1].source])
    succeeds("translate", run, "--input", "in", "--output", "out", "--align", "links")
    found = succeeds("align", run, "--input", "in", "--target", "out").out
    assert found == Path("links").read_text("utf-8") and found.strip()


@pytest.mark.parametrize(
    ("target", "output", "reason"),
    [
        (["un"], "-", "have 2 and 1 lines"),
        (["un", "le chat " * 200], "-", "Line 2 has"),
        (["un", "deux"], "fr", "--target and --output are both"),
    ],
)
def test_pairs_that_cannot_be_aligned_are_refused(run, target, output, reason):
    write_lines(Path("en"), ["one", "two"])
    write_lines(Path("fr"), target)
    assert reason in refusal("align", run, "--input", "en", "--target", "fr", "--output", output)


def test_t5_aligns_the_hansards_far_better_than_the_diagonal(shared_data):
    real(T5)
    pairs, gold = (
        read_lines(shared_data / "alignment" / name)[-20:] for name in ("enfr.src-tgt", "enfr.gold")
    )
    sizes = [[len(side.split()) for side in pair.split("|||")] for pair in pairs]
    diagonal = [" ".join(f"{j * m // n}-{j}" for j in range(n)) for m, n in sizes]
    error = SCRIPT["error_rate"]
    assert error(SCRIPT["aligned"](pairs), gold) < error(diagonal, gold) / 3
