"""`regard`, and `python -m regard`."""

import signal
from typing import NoReturn


def main() -> NoReturn:
    # A command has a handler of its own. Before and after it, Ctrl-C is to print no traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from regard import cli

    cli.main()


if __name__ == "__main__":
    main()
