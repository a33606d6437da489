"""Sentence pairs in memory."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Pair:
    source: str
    target: str
    # The true (source word, target word) links, counted from 0 over `str.split()`, if known.
    links: tuple[tuple[int, int], ...] | None = None


@dataclass(frozen=True)
class Corpus:
    """The pairs that were read, and how many were left out for each reason."""

    name: str
    pairs: list[Pair]
    dropped: dict[str, int] = field(default_factory=dict)
    generated: bool = False
    languages: tuple[str, ...] = ()  # Of the source and the target, if names in the files tell.
