"""The command line: flags in, one call, output."""

import io
import sys
import warnings
from typing import Any, NoReturn

from regard.cli.stopping import abandon, stoppable
from regard.cli.voice import Voice
from regard.errors import RegardError, RegardWarning, describe, is_exhaustion

_NO_ROOM = (
    "This needs more memory than there is. Lower whatever sets its size, such as --batch-size, "
    "--beam, the model's width or the input's length."
)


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
            with voice.of(sys.argv[1:] if arguments is None else arguments), stoppable():
                _run(arguments)
        except BrokenPipeError:  # The reader has had enough, as `head` does.
            sys.exit(1)
        except (RegardError, OSError) as error:
            voice.fail(f"Error: {describe(error)}", error)
        except Exception as error:
            if is_exhaustion(error):
                voice.fail(f"Error: {_NO_ROOM}")
            from regard.catalog.plugins import blame

            if (mistake := blame(error)) is None:
                raise
            voice.fail(f"Error: {mistake}")
    sys.exit(0)


def _run(arguments: list[str] | None) -> None:
    # These are imported only now that Ctrl-C is answered in one line.
    from regard.cli.commands import app
    from regard.cli.completion import mend_bash_words

    mend_bash_words()
    try:
        app(arguments, prog_name="regard")
    finally:
        _flush()


def _flush() -> None:
    """A failure to write must not wait for Python's exit, which would report it in its own way."""
    try:
        print(end="", flush=True)
    except OSError as error:
        abandon(sys.stdout)
        error.filename = "standard output"
        raise


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    kind = "Notice" if issubclass(category, RegardWarning) else category.__name__
    print(f"{kind}: {message}", file=sys.stderr)
