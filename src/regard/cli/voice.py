"""Which of a job's processes speaks, so that the user reads each thing once."""

import io
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import NoReturn

from regard.training.launch import Launch, LostRank, SharedMistake, read_launch

_ON_RANKS = ("train", "compare")
_PATIENCE = 15  # Seconds.


class Voice:
    _launch = Launch()

    @contextmanager
    def of(self, arguments: list[str]) -> Iterator[None]:
        """Silences a command on every rank but 0."""
        if arguments and arguments[0] in _ON_RANKS:
            self._launch = read_launch()
        if not self._launch.rank:
            yield
            return
        try:
            with redirect_stdout(io.StringIO()), redirect_stderr(said := io.StringIO()):
                yield
        except SystemExit as leaving:
            if leaving.code == 2:  # The parser has refused a flag.
                self.fail(said.getvalue().rstrip())
            raise

    def fail(self, message: str, error: Exception | None = None) -> NoReturn:
        launch, shared = self._launch, isinstance(error, SharedMistake)
        behind = launch.rank if shared else launch.local_rank
        if behind and "TORCHELASTIC_RUN_ID" in os.environ and not isinstance(error, LostRank):
            # torchrun stops every rank as soon as one ends. The first, which is about to report
            # the same mistake, must be that one.
            time.sleep(_PATIENCE)
        if not (shared and launch.rank):
            print(message, file=sys.stderr)
        sys.exit(2)
