"""Prints t5-small's alignment error rate on the Hansards: alignment_error.py FOLDER

FOLDER holds enfr.src-tgt, with `English ||| French` on each line, and enfr.gold, whose links count
from 1 and are `i-j` if sure and `ipj` if only possible.
"""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from regard.data.text import read_lines
from regard.studies.align import align_files
from regard.studies.lines import write_lines
from regard.training.placement import Placement

MODEL = "google-t5/t5-small"
CHOSEN_ON = 47  # The first pairs, on which the layer was chosen.


def links(lines: list[str], kinds: str, first: int) -> set[tuple[int, int, int]]:
    """As (line, source word, target word), each counted from 0."""
    return {
        (line, int(i) - first, int(j) - first)
        for line, text in enumerate(lines)
        for i, j in re.findall(rf"(\d+)[{kinds}](\d+)", text)
    }


def error_rate(found: list[str], gold: list[str]) -> float:
    """1 - (|A and S| + |A and P|) / (|A| + |S|), over all lines: Och and Ney (2000)."""
    given, sure, possible = links(found, "-", 0), links(gold, "-", 1), links(gold, "p-", 1)
    return 1 - (len(given & sure) + len(given & possible)) / (len(given) + len(sure))


def aligned(pairs: list[str]) -> list[str]:
    with TemporaryDirectory() as folder:
        english, french, output = (str(Path(folder, name)) for name in ("en", "fr", "links"))
        write_lines(english, [pair.partition("|||")[0] for pair in pairs])
        write_lines(french, [pair.partition("|||")[2] for pair in pairs])
        align_files(MODEL, english, french, output, None, None, None, Placement())
        return read_lines(output)


if __name__ == "__main__":
    data = Path(sys.argv[1])
    gold, found = read_lines(data / "enfr.gold"), aligned(read_lines(data / "enfr.src-tgt"))
    parts = {"held out": slice(CHOSEN_ON, None), "chosen on": slice(CHOSEN_ON), "all": slice(None)}
    for name, part in parts.items():
        print(f"AER, {name} ({len(gold[part])} pairs): {error_rate(found[part], gold[part]):.1%}")
