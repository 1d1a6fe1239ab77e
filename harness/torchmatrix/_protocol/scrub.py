"""Makes text safe to store: bounded, encodable, and free of control codes and secrets."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .text import MESSAGE_LIMIT as MESSAGE_LIMIT
from .text import TEXT_LIMIT as TEXT_LIMIT
from .text import capped
from .text import printable as printable

SHORTEST_SECRET = 6


def file_ends(path: Path, limit: int = TEXT_LIMIT // 2) -> str:
    """The start and end of a file of any size, cut between lines so that no secret is halved."""
    try:
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            if size <= limit:
                return file.read(limit).decode(errors="replace")
            head = file.read(limit // 2)
            file.seek(size - limit // 2)
            tail = file.read(limit // 2)
    except FileNotFoundError:
        return ""
    head = head.rpartition(b"\n")[0] or head
    tail = tail.partition(b"\n")[2] or tail
    cut = f"\n[... {size - len(head) - len(tail)} bytes cut ...]\n".encode()
    return (head + cut + tail).decode(errors="replace")


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = set()
        for secret in secrets:
            for piece in (secret, *secret.splitlines()):
                if len(piece) >= SHORTEST_SECRET:
                    forms |= {piece, repr(piece)[1:-1], json.dumps(piece)[1:-1], quote(piece, safe="")}
        self._forms = sorted(forms, key=len, reverse=True)

    def hide(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, "***")
        if self._forms and "..." in text:
            text = self._hide_shortened(text)
        return text

    def _hide_shortened(self, text: str) -> str:
        """pytest prints a long value as its two ends around an ellipsis."""
        for form in self._forms:
            for size in range(min(len(form), 256), SHORTEST_SECRET - 1, -1):
                text = text.replace(f"{form[:size]}...", "***...").replace(f"...{form[-size:]}", "...***")
        return text

    def text(self, text: str, limit: int = TEXT_LIMIT) -> str:
        return printable(capped(self.hide(text), limit))

    def data(self, value: Any) -> Any:
        """Scrubs every string in nested lists and dictionaries."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {key: self.data(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(self.data(item) for item in value)
        return value
