"""Prints the CPU time that preparing a corpus takes, and ten times as much.

corpus_time.py [PAIRS], where PAIRS sizes the smaller corpus: 100,000 by default, or about 10 MB.
Preparing is all that `train` does before it builds a model: it reads, splits, learns a vocabulary,
encodes and fills the cache, which starts empty. It fails if any time grows over 13 times.
"""

import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from corpus_memory import write_corpus

from regard.data.mapped import CACHE_VARIABLE, cache_folder
from regard.tasks.names import task_named
from regard.tasks.options import Options

RUNS = {
    "translation": ("translation", {}),
    "language, characters": ("language", {}),
    "language, subwords": ("language", {"tokens": "subwords"}),
}


def main(pairs: int, home: Path) -> bool:
    corpora, within = {count: home / f"{count}.txt" for count in (pairs, 10 * pairs)}, True
    for count, path in corpora.items():
        write_corpus(path, count)
    for number, (name, (task, settings)) in enumerate(RUNS.items()):
        kind, spent = task_named(task), []
        for count, path in corpora.items():
            os.environ[CACHE_VARIABLE] = str(home / f"cache-{number}-{count}")
            began = time.process_time()
            kind(Options(data=path, **settings), [])
            spent.append(time.process_time() - began)
            print(f"{name}: {count:,} lines: {spent[-1]:.1f} s of CPU")
        print(f"{name}: {spent[1] / spent[0]:.1f} times", flush=True)
        within &= spent[1] <= 13 * spent[0]
    return within


if __name__ == "__main__":
    cache_folder().mkdir(parents=True, exist_ok=True)  # The temporary folder may be in memory.
    with TemporaryDirectory(dir=cache_folder()) as folder:
        sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 100_000, Path(folder)))
