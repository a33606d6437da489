import platform

import pytest

from tests.workbench import python

FAULTS = """
import resource, numpy
from regard.machine.allocator import keep_freed_memory

def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    step = [numpy.ones(2**17) for _ in range(32)]
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

print([faults() for _ in range(3)][-1])
keep_freed_memory()
print([faults() for _ in range(3)][-1])
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is told")
def test_a_step_reuses_the_pages_of_the_last():
    before, after = map(int, python("-c", FAULTS).stdout.split())
    assert after < before / 100
