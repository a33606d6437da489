"""The command line: flags in, one call, output."""

import io
import sys
import warnings
from typing import Any, NoReturn

from regard.cli import bench, catalogue, doctor, inspect  # noqa: F401  (They add their commands.)
from regard.cli.commands import app
from regard.cli.voice import Voice
from regard.errors import RegardError, RegardWarning, describe


def main(arguments: list[str] | None = None) -> NoReturn:
    """Results go to standard output. A user's mistake ends with one message and status 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # The locale must not change what is written.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    voice = Voice()
    with warnings.catch_warnings():
        warnings.simplefilter("default", RegardWarning)
        warnings.showwarning = _show_warning
        try:
            with voice.of(sys.argv[1:] if arguments is None else arguments):
                app(arguments, prog_name="regard")
        except (RegardError, OSError) as error:
            voice.fail(f"Error: {describe(error)}", error)
        except Exception as error:
            from regard.catalog.plugins import blame

            if (mistake := blame(error)) is None:
                raise
            voice.fail(f"Error: {mistake}")
    sys.exit(0)


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    kind = "Notice" if issubclass(category, RegardWarning) else category.__name__
    print(f"{kind}: {message}", file=sys.stderr)
