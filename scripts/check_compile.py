"""Compiles every layer whole, and holds it to eager PyTorch: check_compile.py [NAME]...

Each entry of the catalogue and each module of regard.nn runs forward and backward at two lengths,
plain, padded and packed. It takes some minutes. `--backend inductor` takes far longer.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.portable import CASES, SIDES, UNPACKS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CASES))
    parser.add_argument("--backend", default="aot_eager")
    given, failures = parser.parse_args(), 0
    for name in given.names:
        case = CASES[name]
        options = [o for o in (None, *case.options) if o != "segments" or name not in UNPACKS]
        try:
            case.check_compiled([(side, o) for side in SIDES for o in options], given.backend)
        except Exception as error:
            failures += 1
            print(f"{name}: FAILED\n{error}", flush=True)
        else:
            print(f"{name}: ok", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
