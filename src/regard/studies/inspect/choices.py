"""Checking the user's choice of an input, a layer or a head."""

from regard.errors import RegardError
from regard.tasks.supervised.predictor import Request


def index_of(kind: str, number: object, count: int) -> int:
    """From 0, of the one that the user numbers from 1."""
    if isinstance(number, bool) or not isinstance(number, int) or not 1 <= number <= count:
        choices = f"from 1 to {count}" if count > 1 else "1"
        raise RegardError(f"There is no {kind} {number!r}. It must be {choices}.")
    return number - 1


def check_no_choice(model: str, request: Request) -> None:
    """For a model without attention."""
    if request.layer or request.head:
        raise RegardError(f"{model} has no attention. Leave out --layer and --head.")
