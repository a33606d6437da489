"""The command that times things."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from regard.cli import flags
from regard.cli.commands import app, print_result
from regard.errors import RegardError, unknown

_SUITES = (
    "kernels (attention, decode and scan), all, scaling, or one of attention, dropout, patterns, "
    "biases, decode, scan, domains, training, translate, generate, growth and steps; or gpu."
)
_MODEL = "For scaling: a spec, or rnn, gru, lstm or conv. Repeat it for several."
_DATA = (
    "English, a sentence on each line; and again for its French, which training needs and "
    "translate scores against. Default: generated."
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


def _for(suite: str, metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=f"For {suite}: {text}", show_default=False)


_for_scaling, _for_translate = partial(_for, "scaling"), partial(_for, "translate")


@app.command()
def bench(
    suite: Annotated[str, Argument(metavar="SUITE", help=_SUITES)] = "kernels",
    only: Annotated[list[str] | None, Option(metavar="TEXT", help=_ONLY)] = None,
    seconds: Annotated[
        float | None, Option(metavar="S", help="The least time for each case. Default: 0.7.")
    ] = None,
    models: Annotated[
        list[str] | None, Option("--model", "-m", metavar="NAME", help=_MODEL)
    ] = None,
    lengths: Annotated[
        str | None, _for_scaling("N,N,...", "tokens. Default: 16,64,256,1024,4096,16384.")
    ] = None,
    dim: Annotated[int | None, _for_scaling("N", "the width. Default: 64 for each head.")] = None,
    heads: Annotated[int | None, _for_scaling("N", "a spec's heads. Default: 4.")] = None,
    batch_size: Annotated[
        int | None, _for("scaling and translate", "N", "sequences at once. Default: 1 and 16.")
    ] = None,
    timeout: Annotated[
        float | None, _for_scaling("SECONDS", "the most that one point may take. Default: 60.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the page and JSON. Default: under runs/.")
    ] = None,
    data: Annotated[list[str] | None, _for("training and translate", "FILE", _DATA)] = None,
    lines: Annotated[int | None, _for_translate("N", "how many sentences. Default: 64.")] = None,
    as_json: flags.Json = False,
    plugin: flags.Plugin = None,
) -> None:
    """Time regard beside the fastest installed peers. Run nothing else meanwhile.

    Each case is checked against its peers, timed in turns with them, and held against the
    machine's own peaks. On two cores the default takes three minutes, and all some twenty.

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
                flag = "-m" if name == "models" else f"--{name.replace('_', '-')}"
                raise RegardError(f"The {suite} suite takes no {flag}. Use regard bench {other}.")
    return {name: given[name] for name in own}
