"""Showing what is read from a corpus."""

from collections.abc import Iterator
from typing import Any

from regard.data.recall import RecallCorpus
from regard.errors import warn
from regard.report import corpus as views
from regard.tasks.downloads import downloaded
from regard.tasks.names import check_settings, task_named
from regard.tasks.options import as_options, gather
from regard.tasks.supervised.task import Readout


def data_lines(task: str, dump: bool, **settings: Any) -> Iterator[str]:
    """A description of the corpus, or with `dump` its rows as JSON Lines."""
    kind, settings = task_named(task), gather(None, settings)
    check_settings(kind, settings)
    corpus = kind.read(as_options(downloaded(task, settings)))
    if dump and not isinstance(corpus, RecallCorpus) and any(corpus.dropped.values()):
        warn(f"Left out: {views.dropped(corpus.dropped)}.")
    if isinstance(corpus, Readout):
        lines = {**corpus.lines, "Dropped": views.dropped(corpus.dropped)}
        shown = views.outline({"Data": corpus.name, **lines}, corpus.samples)
        return views.json_lines(corpus.rows) if dump else shown
    return views.dump(corpus) if dump else views.describe(corpus)
