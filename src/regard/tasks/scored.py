"""A run's results, which are worked out again if they or their sources are not as they were."""

from contextlib import suppress
from pathlib import Path
from typing import cast

from regard.errors import warn
from regard.results import Results
from regard.training import files, folder
from regard.training.checkpoint import read_weights
from regard.training.seal import breach, seal_of

_SEALED = (folder.RESULTS, folder.OUTPUTS, folder.LOSSES, folder.WEIGHTS)


def write_results(run: Path, results: Results) -> None:
    files.write_json(run / folder.RESULTS, results)
    files.write_json(run / folder.SCORED, seal_of(run, _SEALED))


def forget_results(run: Path) -> None:
    files.remove(run / folder.SCORED)


def read_results(run: Path) -> Results | None:
    """None if the run is to be scored."""
    refuse_newer(run)
    if not (run / folder.SCORED).exists():
        return None
    try:
        stored = files.read_json(run / folder.SCORED)
        if folder.RESULTS not in stored:
            raise files.damaged(run / folder.SCORED, "it has no checksums")
        seal = {name: stored[name] for name in _SEALED if name in stored}
        if error := breach(run, seal, folder.SCORED):
            raise error
    except files.Damaged as error:
        if (run / folder.WEIGHTS).exists():
            read_weights(run)  # Which raises if it is they that are damaged.
        warn(f"{error.fact} The run is scored again.")
        return None
    return cast(Results, files.read_json(run / folder.RESULTS))


def refuse_newer(out: Path) -> None:
    """The results of a later release must not be replaced by ours."""
    with suppress(files.Damaged):
        folder.check_format(out / folder.RESULTS, files.read_json(out / folder.RESULTS))
