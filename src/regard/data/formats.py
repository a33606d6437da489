"""The format of an unpacked file, which its first bytes tell better than its name."""

import re
from typing import Literal

from regard.data.archives import is_office
from regard.data.encodings import PARQUET, opening
from regard.data.sources import File

Format = Literal["workbook", "parquet", "json", "xml", "po", "text"]
RECORDS: tuple[Format, ...] = ("parquet", "json")  # Each row names its own columns.
MEMORIES: tuple[Format, ...] = ("xml", "po")

_JSON = re.compile(r'\s*+(\[\s*+)?\{\s*"')
_XML = re.compile(r"\s*+(?><!--.*?-->\s*)*+<(\?xml|!DOCTYPE|tmx|xliff)\b", re.DOTALL)
_PO = re.compile(r'(\s*+#[^\r\n]*+)*+\s*+msg(id|ctxt)[ \t]+"')


def format_of(file: File) -> Format:
    if is_office(file):
        return "workbook"
    if file.head(len(PARQUET)) == PARQUET:
        return "parquet"
    text = opening(file)
    if _JSON.match(text) or file.name.endswith((".json", ".jsonl", ".ndjson")):
        return "json"
    if _XML.match(text):
        return "xml"
    return "po" if _PO.match(text) or file.name.endswith((".po", ".pot")) else "text"
