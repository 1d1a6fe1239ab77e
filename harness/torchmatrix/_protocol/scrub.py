"""Makes text safe to store: bounded, encodable, and free of control codes and secrets."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

TEXT_LIMIT = 64 * 1024
MESSAGE_LIMIT = 4 * 1024
# Masking a value such as "1" would shred every test id and traceback.
SHORTEST_SECRET = 6

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Drops colour codes and spells out whatever XML, UTF-8 or a terminal would choke on."""
    if not _UNSAFE.search(text):
        return text
    text = _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n")
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def capped(text: str, limit: int = TEXT_LIMIT) -> str:
    if len(text) <= limit:
        return text
    keep = limit // 2 - 32
    return f"{text[:keep]}\n[... {len(text) - 2 * keep} characters cut ...]\n{text[-keep:]}"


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
