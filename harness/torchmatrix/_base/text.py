"""Reading text as people save it, and wording it for people."""

import codecs
import difflib
import json
import re
import stat
from collections.abc import Iterable
from pathlib import Path

from torchmatrix._base.errors import UsageError

MIB = 1024**2
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+(?=@)")


def evident_encoding(start: bytes) -> str | None:
    """The encoding that a byte order mark, or the zero bytes of UTF-16, give away."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    sample = start[:256]
    if sample.count(0) > len(sample) // 4:
        return "utf-16-le" if sample[1::2].count(0) > sample[::2].count(0) else "utf-16-be"
    return None


def decode(data: bytes) -> str:
    """Turn UTF-8, UTF-16 or UTF-32 into text with plain line ends. A byte that does not fit becomes U+FFFD."""
    text = data.decode(json.detect_encoding(data), errors="replace")
    text = re.sub(r"\r+\n?", "\n", text)
    # Some tools add a second byte order mark, an end-of-file mark or padding.
    return text.lstrip("\ufeff").rstrip("\x1a\0")


def read_text(path: Path, limit: int = 4 * MIB) -> str:
    try:
        if stat.S_ISDIR(path.stat().st_mode):
            raise UsageError(f"{path} is a folder, and a file is needed.")
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    if len(data) > limit:
        raise UsageError(f"{path} is over the limit of {limit // MIB} MiB for this kind of file. Check the path.")
    return decode(data)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(word: str, choices: Iterable[str]) -> str:
    options = sorted(choices)
    close = difflib.get_close_matches(word.lower().replace("_", "-"), options, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"The choices are: {', '.join(options) or 'none'}."


def first_line(text: str, width: int = 200) -> str:
    line = text.strip().partition("\n")[0]
    return line if len(line) <= width else f"{line[: width - 3]}..."


def without_credentials(text: str) -> str:
    """Masks the `user:password` of every URL. A bare ssh or git user is no secret."""
    return _CREDENTIALS.sub(
        lambda match: match[0] if ":" not in match[0] and text[: match.start()].endswith("ssh://") else "***", text
    )
