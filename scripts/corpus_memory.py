"""Prints the peak memory of `regard train` on a corpus and on ten times as much, on Linux.

corpus_memory.py [PAIRS], where PAIRS sizes the smaller corpus: 100,000 by default, or about 10 MB.
It counts anonymous and shared memory, from the start of the process to its end, with an empty
cache. The pages of mapped files are not the process's own. It fails if any peak grows by a fifth.
"""

import os
import re
import subprocess
import sys
import time
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

import numpy as np

from regard.data.mapped import cache_folder

GPT = ["-m", "gpt(layers=2, dim=64, heads=2)"]
RUNS = {
    "translation": (["translation", "-m", "transformer(layers=2, dim=64, heads=2)"], 8000),
    "language, characters": (["language", *GPT], None),
    "language, subwords": (["language", *GPT], 8000),
}
SYLLABLES = [consonant + vowel for consonant in "bdfglmnprstv" for vowel in "aeioué"]


@lru_cache(1 << 16)
def word(rank: int) -> str:
    rest, last = divmod(rank, len(SYLLABLES))
    return (word(rest) if rest else "") + SYLLABLES[last]


def write_corpus(path: Path, pairs: int) -> None:
    """Words follow the Zipf-Mandelbrot law, so that new ones keep coming, as in real text."""
    random = np.random.default_rng(0)
    with path.open("w", encoding="utf-8") as file:
        for _ in range(pairs):
            ranks = 100 * random.pareto(0.6, 2 * random.integers(3, 18))
            words = list(map(word, map(int, ranks.tolist())))
            half = len(words) // 2
            file.write(f"{' '.join(words[:half])}.\t{' '.join(words[half:])}.\n")


def measure(
    arguments: list[object], cache: Path, stdin: IO[bytes] | None = None
) -> tuple[int, float]:
    """The peak bytes and the CPU seconds of a command."""
    command, peak = [sys.executable, "-m", "regard", *map(str, arguments), "--device", "cpu"], 0
    env, before = os.environ | {"REGARD_CACHE": str(cache)}, sum(os.times()[2:4])
    with TemporaryFile() as log:
        with subprocess.Popen(command, env=env, stdin=stdin, stdout=log, stderr=log) as child:
            while child.poll() is None:
                status = Path(f"/proc/{child.pid}/status").read_text()
                peak = max(peak, sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status))))
                time.sleep(0.005)
        if child.returncode:
            log.seek(0)
            sys.exit(log.read().decode())
    return peak * 1024, sum(os.times()[2:4]) - before


def main(pairs: int) -> bool:
    within = True
    cache_folder().mkdir(parents=True, exist_ok=True)  # The temporary folder may be in memory.
    with TemporaryDirectory(dir=cache_folder()) as folder:
        corpora = {count: Path(folder, f"{count}.txt") for count in (pairs, 10 * pairs)}
        for count, path in corpora.items():
            write_corpus(path, count)
        for number, (name, (task, vocabulary)) in enumerate(RUNS.items()):
            config, peaks = Path(folder, "config.toml"), []
            config.write_text(f"vocabulary = {vocabulary}" if vocabulary else "")
            for count, path in corpora.items():
                cache, began = Path(folder, f"cache-{number}-{count}"), time.perf_counter()
                flags = ["--data", path, "--config", config, "--out", f"{cache}-run", "--steps", 30]
                peaks.append(measure(["train", *task, *flags], cache)[0])
                kept = sum(file.stat().st_size for file in cache.rglob("*.npy"))
                print(
                    f"{name}: {count:,} lines, {path.stat().st_size / 1e6:.0f} MB: peak "
                    f"{peaks[-1] / 1e6:.0f} MB, cache {kept / 1e6:.0f} MB, "
                    f"{time.perf_counter() - began:.0f} s",
                    flush=True,
                )
            print(f"{name}: {peaks[1] / peaks[0] - 1:+.1%}", flush=True)
            within &= peaks[1] < 1.2 * peaks[0]
    return within


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 100_000))
