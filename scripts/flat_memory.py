"""Prints the peak memory of `translate` and `predict` on ten times the lines, on Linux.

flat_memory.py [LINES], where LINES sizes the larger input: 1,000,000 by default. To be quick, the
models are tiny, search is greedy, and the translator writes one word of each generated line. Memory
is counted as in corpus_memory.py. It fails if any peak grows by a tenth, or a line is lost.
"""

import subprocess
import sys
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from corpus_memory import measure

import regard
from regard.data.grammar import generate
from regard.data.mapped import cache_folder

SIZE = "(layers=1, dim=32, heads=2)"


def main(most: int, home: Path) -> bool:
    pairs = [pair for pair in generate(5_000).pairs if len(pair.source.split()) <= 10]
    tables = {
        "translation": [f"{pair.source}\t{pair.target.split()[0]}" for pair in pairs],
        "sentiment": [f"{pair.source}\t{len(pair.source) % 2}" for pair in pairs],
    }
    for (task, rows), model in zip(tables.items(), ("transformer", "encoder"), strict=True):
        (data := home / f"{task}.tsv").write_text("\n".join(rows), "utf-8")
        regard.train(task, model + SIZE, data=data, steps=100, out=home / task, progress=False)
    translating = ["translate", home / "translation", "--beam", 1]
    commands = {
        "translate, a file": [*translating, "--input", home / "in"],
        "translate, a pipe": translating,
        "predict, a file": ["predict", home / "sentiment", "--input", home / "in"],
    }
    within = True
    for name, words in commands.items():
        peaks = []
        for count in (most // 10, most):
            with (home / "in").open("w", encoding="utf-8") as file:
                file.writelines(f"{pair.source}\n" for pair in islice(cycle(pairs), count))
            with subprocess.Popen(["cat", home / "in"], stdout=subprocess.PIPE) as feeder:
                peak, seconds = measure([*words, "--output", home / "out"], home, feeder.stdout)
            with (home / "out").open("rb") as file:
                within &= (written := sum(1 for _ in file)) == count
            peaks.append(peak)
            print(f"{name}: {written:,} lines: peak {peak / 1e6:.0f} MB, {seconds:.0f} s of CPU")
        print(f"{name}: {peaks[1] / peaks[0] - 1:+.1%}", flush=True)
        within &= peaks[1] < 1.1 * peaks[0]
    return within


if __name__ == "__main__":
    cache_folder().mkdir(parents=True, exist_ok=True)  # The temporary folder may be in memory.
    with TemporaryDirectory(dir=cache_folder()) as folder:
        sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, Path(folder)))
