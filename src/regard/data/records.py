"""JSON Lines, or one JSON array of objects, as the rows of a table."""

import json
import re
import unicodedata
from typing import Any

from regard.data.numerals import Number
from regard.data.tables import Row
from regard.errors import RegardError

looks_like_json = re.compile(r'\s*(\[\s*)?\{\s*"').match


def record_rows(text: str, place: str) -> tuple[Row, list[Row]]:
    """A header of every key that occurs, and a row for each object or blank line."""
    if text.lstrip().startswith("["):
        values = _parse(text, 1, place)
    else:
        lines = enumerate(text.split("\n"), 1)
        values = [_parse(line, number, place) if line.strip() else {} for number, line in lines]
    for number, value in enumerate(values, 1):
        if not isinstance(value, dict):
            raise RegardError(
                f"{place}: record {number} is {json.dumps(value)[:40]}, not an object. "
                'Write each row as an object, such as {"name": "value"}.'
            )
    keys = list(dict.fromkeys(key for value in values for key in value))
    rows = [Row(n, [_text(value.get(key)) for key in keys]) for n, value in enumerate(values, 1)]
    return Row(1, [key.strip() for key in keys]), rows


def _parse(text: str, line: int, place: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        raise RegardError(
            f"{place}, line {line + error.lineno - 1} is not valid JSON ({error.msg}). "
            "Write one whole object on each line."
        ) from error


def _text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return Number(repr(value).removesuffix(".0"))
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # JSON can spell half of a surrogate pair, which no file or tokenizer takes.
    text = text.encode(errors="replace").decode()
    return unicodedata.normalize("NFC", " ".join(text.splitlines())).strip()
