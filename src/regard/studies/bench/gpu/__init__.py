"""`regard bench gpu`: regard beside SDPA, hand-written FlexAttention and fla, on a CUDA device."""

import torch

from regard.core.arguments import check_positive
from regard.errors import RegardError
from regard.report.bench.gpu import GpuBenchmark
from regard.studies.bench.cases.scans import KINDS
from regard.studies.bench.gpu.pairwise import Pairs
from regard.studies.bench.gpu.scans import Recurrence
from regard.studies.bench.gpu.timing import measure
from regard.studies.bench.peers import installed

_WIDE, _NARROW, _SHORT = (4, 16, 4096, 128), (4, 16, 4096, 64), (64, 8, 128, 64)
_CACHE = (8, 32, 8192, 128)

CASES: tuple[Pairs | Recurrence, ...] = (
    Pairs(_WIDE),
    Pairs(_WIDE, causal=True),
    Pairs(_WIDE, causal=True, kv_heads=4),
    Pairs(_WIDE, causal=True, queries=1024),
    Pairs(_WIDE, padded=True),
    Pairs(_WIDE, causal=True, packed=True),
    Pairs(_WIDE, causal=True, window=1024),
    Pairs(_WIDE, causal=True, bias="alibi"),
    Pairs(_WIDE, causal=True, cap=30.0),
    Pairs(_NARROW, causal=True),
    Pairs(_NARROW, causal=True, dropout=0.1),
    Pairs(_NARROW, causal=True, window=256),
    Pairs(_NARROW, window=256, globals=4),
    Pairs(_NARROW, bias="dense"),
    Pairs(_NARROW, bias="t5-bias"),
    Pairs(_NARROW, window=256, globals=4, bias="t5-bias", dropout=0.1),
    Pairs(_SHORT, causal=True),
    Pairs(_CACHE, causal=True, queries=1, kv_heads=8),
    Pairs(_CACHE, causal=True, queries=1, kv_heads=8, padded=True),
    *(Recurrence(kind, _WIDE) for kind in KINDS),
)


def bench_gpu(seconds: float | None = None) -> GpuBenchmark:
    """Times each case for about `seconds`, by default one, once its kernels are compiled."""
    check_positive("bench", seconds=seconds)
    if not torch.cuda.is_available():
        raise RegardError(
            "The gpu suite needs a CUDA device, and PyTorch finds none. "
            "For the CPU, use regard bench attention."
        )
    versions = {"torch": str(torch.__version__), "cuDNN": str(torch.backends.cudnn.version())}
    return GpuBenchmark(
        suite="gpu",
        card=torch.cuda.get_device_name(),
        versions=versions | installed(["triton", "fla-core", "regard"]),
        cases=[measure(case.contest(torch.device("cuda")), seconds or 1.0) for case in CASES],
    )
