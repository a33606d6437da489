"""How much the readers take. Each limit lies above real use, and docs/data.md states it."""

from regard.errors import RegardError

LONGEST_LINE = 10_000_000  # Characters, also of a JSON record and of a unit of XML.
FREELY_UNPACKED = 256_000_000  # Bytes. A file may unpack to more if it keeps within the ratio.
MOST_RATIO = 200  # Prose packs to a third, and a table of noughts and ones to a fiftieth.
MOST_LAYERS = 4  # Of archives within archives.
MOST_DEPTH = 100  # Of XML and JSON.
MOST_CELLS = 100_000_000  # Of a table that is held in memory.
MOST_PIXELS = 150_000_000  # Of a picture or a frame.


def check_length(characters: int, what: str) -> None:
    if characters > LONGEST_LINE:
        raise RegardError(
            f"{what} is over {LONGEST_LINE:,} characters long, which is the limit. Split it, or "
            "check that this is the right file."
        )


def check_unpacked(size: int, packed: int, place: str, fix: str = "Unpack it first") -> None:
    if size > max(FREELY_UNPACKED, MOST_RATIO * packed):
        raise RegardError(
            f"{place} unpacks to over {FREELY_UNPACKED // 10**6} MB and over {MOST_RATIO} times "
            f"its size, which is the limit. {fix}, if you trust it."
        )


def too_deep(place: str) -> RegardError:
    return RegardError(
        f"{place} is nested over {MOST_DEPTH} deep, which is the limit. Check that this is the "
        "right file."
    )


def check_cells(count: int, place: str) -> None:
    if count > MOST_CELLS:
        raise RegardError(
            f"{place} has over {MOST_CELLS:,} cells, which is the limit. Remove the rows and "
            "columns that are not needed."
        )
