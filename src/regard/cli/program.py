"""The program, and the layout of its help: commands and flags under headings, then examples."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Annotated, Any, TypeVar

from typer import Exit, Option, Typer
from typer.core import TyperCommand, TyperGroup

import regard
from regard.cli.slips import check_slips

Function = TypeVar("Function", bound=Callable[..., None])


class Heading(StrEnum):
    """In the order in which the help gives them."""

    STUDY = "Train and compare"
    USE = "Use a model"
    MECHANISMS = "Mechanisms"
    MACHINE = "This machine"

    ARGUMENTS = "Arguments"
    OPTIONS = "Options"
    DATA = "Data"
    READING = "Reading a file"
    TRAINING = "Training"
    TRANSLATION = "For translation"
    LANGUAGE = "For language"
    RECALL = "For recall"
    PICTURES = "For image and video"
    GRAPH = "For graph"
    FORECAST = "For forecast"
    MAP = "The map that is printed, and at which the page opens"
    MEMORY = "Memory in training"
    SCALING = "For the scaling suite"
    HARDWARE = "Hardware"
    GENERAL = "General"


def by_heading(items: Iterable[Any]) -> dict[Heading, list[Any]]:
    """Sorts commands, or a command's arguments and flags."""
    groups: dict[Heading, list[Any]] = {heading: [] for heading in Heading}
    for item in items:
        if getattr(item, "param_type_name", "") == "argument":
            groups[Heading.ARGUMENTS].append(item)
        else:
            default = Heading.GENERAL if item.name == "help" else Heading.OPTIONS
            groups[getattr(item, "rich_help_panel", None) or default].append(item)
    return {heading: members for heading, members in groups.items() if members}


class _WithExamples:
    epilog: str | None

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Examples"):
            for example in (self.epilog or "").splitlines():  # Unwrapped, so that it can be copied.
                formatter.write(f"  {example}\n")


class _Command(_WithExamples, TyperCommand):
    allow_extra_args = True  # To be refused in our own words.

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        rest = super().parse_args(ctx, list(args))
        if not ctx.resilient_parsing:
            check_slips(ctx, args)
        return rest

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for heading, parameters in by_heading(self.get_params(ctx)).items():
            rows = [
                (p.metavar, p.help) if heading is Heading.ARGUMENTS else p.get_help_record(ctx)
                for p in parameters
            ]
            with formatter.section(heading):
                formatter.write_dl(rows)


class _Program(_WithExamples, TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading, commands in by_heading(self.commands.values()).items():
            with formatter.section(heading):
                formatter.write_dl([(f"{c.name:9}", c.get_short_help_str(99)) for c in commands])


app = Typer(
    cls=_Program,
    epilog="regard compare\nregard compare --help\nregard show 'rope + sliding-window(256)'",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"regard {regard.__version__}")
        raise Exit


@app.callback()
def _regard(
    version: Annotated[
        bool, Option("--version", help="Show the version and exit.", callback=_print_version)
    ] = False,
) -> None:
    """Train attention mechanisms, compare them on your own data, and time them."""


def command(
    heading: Heading, *examples: str, name: str | None = None
) -> Callable[[Function], Function]:
    """Adds a command. It imports its work when it is called, so that --help answers at once."""
    return app.command(name, cls=_Command, epilog="\n".join(examples), rich_help_panel=heading)
