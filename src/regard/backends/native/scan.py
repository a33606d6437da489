"""The C++ scan kernels, for the CPU."""

from regard.core.scan import Scan, Scanned


def declines(scan: Scan) -> str | None:
    return "it has no scan kernel"


def run(scan: Scan) -> Scanned:
    raise NotImplementedError
