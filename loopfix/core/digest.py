"""A short name for some content."""

from __future__ import annotations


def digest(data: bytes | None) -> str:
    from hashlib import sha256

    return "none" if data is None else sha256(data).hexdigest()[:32]
