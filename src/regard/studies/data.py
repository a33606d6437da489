"""Showing what is read from a corpus."""

from collections.abc import Iterator
from typing import Any

from regard.data.recall import RecallCorpus
from regard.errors import warn
from regard.report import corpus as views
from regard.tasks.names import check_settings, task_named
from regard.tasks.options import as_options, gather


def data_lines(task: str, dump: bool, **settings: Any) -> Iterator[str]:
    """A description of the corpus, or with `dump` its rows as JSON Lines."""
    kind, settings = task_named(task), gather(None, settings)
    check_settings(kind, settings)
    corpus = kind.read(as_options(settings))
    if dump and not isinstance(corpus, RecallCorpus) and corpus.dropped:
        warn(f"Left out: {views.dropped(corpus)}.")
    return views.dump(corpus) if dump else views.describe(corpus)
