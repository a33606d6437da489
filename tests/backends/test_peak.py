import pytest
import torch

from regard.backends.native import library
from regard.studies.bench import peaks

pytestmark = pytest.mark.skipif(bool(library.MISSING), reason="the kernels are not built")


@pytest.fixture(params=library.KERNELS, autouse=True)
def instruction_set(request, monkeypatch):
    monkeypatch.setattr(library, "instruction_set", request.param)


def test_every_number_that_counts_as_read_is_read_once():
    data = (torch.arange(50_001) % 7).float()
    done, total = peaks.run_kernel(data, len(data))
    assert len(data) / 2 < done <= len(data) and total == data[:done].sum()


def test_every_multiply_add_that_counts_is_made():
    tasks = 16 * torch.get_num_threads()
    done, total = peaks.run_kernel(None, 24 * 16 * 3 * tasks)
    lanes, sums = {"avx512": (16, 24), "avx2": (8, 12), "neon": (4, 24), "baseline": (4, 12)}[
        library.instruction_set
    ]
    steps = done // (tasks * lanes * sums)
    ends = [1 + (n + 1) * (steps / (steps + 1)) ** steps for n in range(sums)]
    assert steps >= 3 and total == pytest.approx(tasks * lanes * sum(ends), rel=1e-4)
