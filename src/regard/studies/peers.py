"""The optional packages that regard is timed beside."""

from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

# Each one's name for pip, and the suites of `regard bench` that use it.
PEERS = {
    "transformers": "scan, translate and generate",
    "x-transformers": "training",
    "ctranslate2": "translate",
    "torch_geometric": "domains",
}


def installed() -> dict[str, str]:
    """Their versions."""
    found = {}
    for name in PEERS:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
