"""Text that shows what it holds, and that no terminal obeys."""

_STRAY_BYTES = range(0xDC80, 0xDD00)  # As Python's "surrogateescape" keeps them.


def escaped(text: str) -> str:
    """Control codes, invisible characters and bytes that are not text become escapes."""
    return "".join(c if c.isprintable() else _escape(c) for c in text)


def _escape(character: str) -> str:
    if ord(character) in _STRAY_BYTES:
        return f"\\x{ord(character) & 0xFF:02x}"
    return character.encode("unicode_escape").decode()
