"""The command that examines the installation."""

from regard.cli import flags
from regard.cli.output import print_result
from regard.cli.program import Heading, command


@command(Heading.MACHINE, "regard doctor")
def doctor(as_json: flags.Json = False) -> None:
    """Show the instruction set, threads, devices and backends in use.

    Each backend and each family of kernels is called once, and held to the reference. Whatever is
    missing or wrong comes with its fix.
    """
    from regard.report.doctor import diagnosis
    from regard.studies.doctor import diagnose

    found = diagnose()
    print_result(found if as_json else None, diagnosis(found))
