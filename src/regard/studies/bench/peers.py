"""The optional packages that regard is timed beside."""

from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

# Each one's name for pip, and the suites of `regard bench` that use it.
PEERS = {
    "transformers": "scan, translate and generate",
    "x-transformers": "training",
    "ctranslate2": "translate",
    "torch_geometric": "domains",
}


def installed(names: Iterable[str] = PEERS) -> dict[str, str]:
    """The versions of those that are."""
    found = {}
    for name in names:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
