"""The command that times things."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from regard.cli import flags
from regard.cli.commands import app, print_result
from regard.errors import RegardError

_SUITES = "attention, patterns, biases, decode, scan, growth, steps or scaling."
_MODEL = "For scaling: a spec, or rnn, gru, lstm or conv. Repeat it for several."


def _for_scaling(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=f"For scaling: {text}", show_default=False)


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
    batch_size: Annotated[int | None, _for_scaling("N", "sequences at once. Default: 1.")] = None,
    timeout: Annotated[
        float | None, _for_scaling("SECONDS", "the most that one point may take. Default: 60.")
    ] = None,
    out: Annotated[
        Path | None, _for_scaling("DIR", "the folder. Default: under runs/, named by settings.")
    ] = None,
    as_json: flags.Json = False,
    plugin: flags.Plugin = None,
) -> None:
    """Time regard's attention beside others'. Run nothing else meanwhile.

    The scaling suite charts time, memory and cache against length, for any specs and for the
    recurrent and convolutional baselines, and marks where one overtakes another.
    """
    settings = dict(locals())
    for name in ("suite", "as_json", "plugin"):
        del settings[name]
    if suite == "scaling":
        from regard.report.scaling import tables
        from regard.studies.bench.scaling import scaling

        results, page = scaling(**settings, plugins=plugin or ())
        print_result(results if as_json else None, tables(results))
        if not as_json:
            print(f"\nReport: {page}")
        return

    from regard.report.bench import benchmark
    from regard.studies.bench import SUITES, bench

    given = [name for name, value in settings.items() if value not in (None, [])]
    if given and suite in SUITES:
        flag = "-m" if given[0] == "models" else f"--{given[0].replace('_', '-')}"
        raise RegardError(
            f"The {suite} suite has fixed cases, so it takes no {flag}. Use regard bench scaling."
        )
    result = bench(suite)
    print_result(result if as_json else None, benchmark(result))
