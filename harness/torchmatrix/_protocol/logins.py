"""Keeps the logins in URLs from the tests and from the logs."""

from __future__ import annotations

import re
from urllib.parse import unquote

_LOGIN = re.compile(r"(?<=://)(?P<login>[^/\s\"]+)@")
_SHORTEST_PASSWORD = 6  # masking a shorter one would shred the text


def without_logins(text: str) -> str:
    """Remove the `user:password@` of every URL."""
    return _LOGIN.sub("", text)


def hide_logins(text: str, known_urls: str) -> str:
    """Mask the login of every URL, and the passwords of the known URLs wherever they stand."""
    text = _LOGIN.sub("***@", text)
    for login in _LOGIN.findall(known_urls):
        user, _, password = login.partition(":")
        secret = password or user  # a token may stand alone
        if len(secret) >= _SHORTEST_PASSWORD:
            text = text.replace(secret, "***").replace(unquote(secret), "***")
    return text
