"""Keep source text and file names from steering a terminal."""

from __future__ import annotations


def printable(text: str) -> str:
    """The text with control characters, line breaks and direction marks spelled out."""
    if text.isprintable():
        return text
    from unicodedata import category

    return "".join(
        char if char.isprintable() or category(char) == "Zs" else ascii(char)[1:-1] for char in text
    )
