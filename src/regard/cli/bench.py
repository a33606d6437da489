"""The command that times things."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from regard.cli import completion, flags
from regard.cli.flags import argument, flag
from regard.cli.output import print_result
from regard.cli.program import Heading, command
from regard.errors import RegardError, unknown

_SUITES = (
    "kernels (attention, decode and scan), all, scaling, or one of attention, dropout, patterns, "
    "biases, decode, scan, domains, training, translate, generate, growth and steps; or gpu."
)
_MODEL = "A spec, or rnn, gru, lstm or conv. Repeat it for several."
_DATA = (
    "For training and translate: English, a sentence on each line; and again for its French, "
    "which training needs and translate scores against. Default: generated."
)
_ONLY = "Only the cases whose titles hold this text. Repeat it to narrow them further."
_FIXED = ("only", "seconds", "out")  # The settings of every suite that is not named below.
_SETTINGS = {
    "scaling": ("models", "lengths", "dim", "heads", "batch_size", "timeout", "out"),
    "translate": (*_FIXED, "data", "lines", "batch_size"),
    "gpu": ("seconds",),
    "training": (*_FIXED, "data"),
    "all": (*_FIXED, "data", "lines", "batch_size"),
}
_scaling = partial(flag, under=Heading.SCALING)


@command(
    Heading.MACHINE,
    "regard bench",
    "regard bench attention --only causal --json",
    "regard bench scaling -m scaled-dot -m 'sliding-window(256)' -m gru --lengths 256,1024,4096",
)
def bench(
    suite: Annotated[str, argument("SUITE", _SUITES, completion.suite)] = "kernels",
    only: Annotated[list[str] | None, flag("TEXT", _ONLY)] = None,
    seconds: Annotated[
        float | None, flag("S", "The least time for each case. Default: 0.7.")
    ] = None,
    out: Annotated[Path | None, flag("DIR", "For the page and JSON. Default: under runs/.")] = None,
    data: Annotated[list[str] | None, flag("FILE", _DATA)] = None,
    lines: Annotated[
        int | None, flag("N", "For translate: how many sentences. Default: 64.")
    ] = None,
    batch_size: Annotated[
        int | None, flag("N", "For scaling and translate: sequences at once. Default: 1 and 16.")
    ] = None,
    models: Annotated[
        list[str] | None, _scaling("NAME", _MODEL, "--model", "-m", offers=completion.spec)
    ] = None,
    lengths: Annotated[
        str | None, _scaling("N,N...", "Tokens. Default: 16,64,256,1024,4096,16384.")
    ] = None,
    dim: Annotated[int | None, _scaling("N", "The width. Default: 64 for each head.")] = None,
    heads: Annotated[int | None, _scaling("N", "A spec's heads. Default: 4.")] = None,
    timeout: Annotated[
        float | None, _scaling("SECONDS", "The most that one point may take. Default: 60.")
    ] = None,
    as_json: flags.Json = False,
    plugin: flags.Plugin = None,
) -> None:
    """Time regard beside the fastest installed peers.

    Each case is checked against its peers, timed in turns with them, and held against the
    machine's own peaks. On two cores the default takes three minutes, and all some twenty. Run
    nothing else meanwhile.

    The scaling suite charts time, memory and cache against length, for any specs and for the
    recurrent and convolutional baselines, and marks where one overtakes another. The gpu suite
    needs a CUDA device, and runs beside SDPA, FlexAttention and fla.
    """
    settings = _taken(suite, dict(locals()))
    if suite == "gpu":
        from regard.report.bench.gpu import table
        from regard.studies.bench.gpu import bench_gpu

        on_gpu = bench_gpu(**settings)
        print_result(on_gpu if as_json else None, table(on_gpu))
        return
    if suite == "scaling":
        from regard.report.bench.scaling import tables
        from regard.studies.bench.scaling.suite import scaling

        results, page = scaling(**settings, plugins=plugin or ())
        print_result(results if as_json else None, tables(results))
    else:
        from regard.report.bench.fixed import benchmark
        from regard.studies.bench.fixed import bench

        result, page = bench(suite, **settings)
        print_result(result if as_json else None, benchmark(result))
    if not as_json:
        print(f"\nReport: {page}")


def _taken(suite: str, given: dict[str, Any]) -> dict[str, Any]:
    """The settings of this suite. Another's are refused."""
    from regard.studies.bench.suites import SUITES

    if suite not in (names := [*SUITES, "scaling", "gpu"]):
        raise unknown("suite", suite, names)
    own = _SETTINGS.get(suite, _FIXED)
    for other, settings in _SETTINGS.items():
        for name in settings:
            if name not in own and given[name] not in (None, []):
                spelt = "-m" if name == "models" else f"--{name.replace('_', '-')}"
                raise RegardError(f"The {suite} suite takes no {spelt}. Use regard bench {other}.")
    return {name: given[name] for name in own}
