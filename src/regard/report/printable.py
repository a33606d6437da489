"""Text that shows what it holds, and that no terminal obeys."""

_STRAY_BYTES = range(0xDC80, 0xDD00)  # As Python's "surrogateescape" keeps them.


def printable(text: str) -> str:
    """Control codes, invisible characters and bytes that are not text become escapes."""
    return "".join(c if c.isprintable() else _escaped(c) for c in text)


def _escaped(character: str) -> str:
    if ord(character) in _STRAY_BYTES:
        return f"\\x{ord(character) & 0xFF:02x}"
    return character.encode("unicode_escape").decode()
