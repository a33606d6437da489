"""The command that times things."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from regard.cli import flags
from regard.cli.commands import app, print_result
from regard.errors import RegardError

_SUITES = (
    "attention, patterns, biases, decode, domains, scan, growth, steps, scaling, translate or gpu."
)
_MODEL = "For scaling: a spec, or rnn, gru, lstm or conv. Repeat it for several."
_SETTINGS = {
    "scaling": ("models", "lengths", "dim", "heads", "batch_size", "timeout", "out"),
    "translate": ("data", "lines", "batch_size"),
}


def _for(suite: str, metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=f"For {suite}: {text}", show_default=False)


_for_scaling, _for_translate = partial(_for, "scaling"), partial(_for, "translate")


@app.command()
def bench(
    suite: Annotated[str, Argument(metavar="SUITE", help=_SUITES)] = "attention",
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
        Path | None, _for_scaling("DIR", "the folder. Default: under runs/, named by settings.")
    ] = None,
    data: Annotated[
        str | None, _for_translate("FILE", "English, a sentence on each line. Default: generated.")
    ] = None,
    lines: Annotated[int | None, _for_translate("N", "how many sentences. Default: 200.")] = None,
    as_json: flags.Json = False,
    plugin: flags.Plugin = None,
) -> None:
    """Time regard's attention beside others'. Run nothing else meanwhile.

    The scaling suite charts time, memory and cache against length, for any specs and for the
    recurrent and convolutional baselines, and marks where one overtakes another. The translate
    suite runs t5-small beside transformers and CTranslate2. The gpu suite needs a CUDA device,
    and runs beside SDPA, FlexAttention and fla.
    """
    settings = _taken(suite, dict(locals()))
    if suite == "scaling":
        from regard.report.scaling import tables
        from regard.studies.bench.scaling import scaling

        results, page = scaling(**settings, plugins=plugin or ())
        print_result(results if as_json else None, tables(results))
        if not as_json:
            print(f"\nReport: {page}")
    elif suite == "translate":
        from regard.report.bench import translation
        from regard.studies.bench.translate import bench_translation

        timed = bench_translation(**settings)
        print_result(timed if as_json else None, translation(timed))
    elif suite == "gpu":
        from regard.report.gpu import table
        from regard.studies.bench.gpu import bench_gpu

        on_gpu = bench_gpu()
        print_result(on_gpu if as_json else None, table(on_gpu))
    else:
        from regard.report.bench import benchmark
        from regard.studies.bench import bench

        result = bench(suite)
        print_result(result if as_json else None, benchmark(result))


def _taken(suite: str, given: dict[str, Any]) -> dict[str, Any]:
    """The settings of this suite. Another's are refused."""
    from regard.studies.bench import SUITES

    own, fixed = _SETTINGS.get(suite, ()), [*SUITES, "gpu"]
    for other, names in _SETTINGS.items():
        for name in names:
            if name not in own and given[name] not in (None, []) and (own or suite in fixed):
                flag = "-m" if name == "models" else f"--{name.replace('_', '-')}"
                reason = "" if own else "has fixed cases, so it "
                raise RegardError(
                    f"The {suite} suite {reason}takes no {flag}. Use regard bench {other}."
                )
    return {name: given[name] for name in own}
