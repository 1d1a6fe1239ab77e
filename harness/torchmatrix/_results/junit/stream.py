"""Turns a file that has JUnit XML in it, however it was saved, into a stream of XML events."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser
from xml.parsers.expat import errors

from torchmatrix._base.text import MIB, evident_encoding

LARGEST_FILE = 2048 * MIB
DEEPEST_NESTING = 200
_CHUNK = MIB
_ROOT = re.compile(r"<!--.*?-->|(<(?:\w+:)?testsuites?\b)", re.IGNORECASE | re.DOTALL)
_DECLARATION = re.compile(r"<\?xml\s[^>]*\?>")
_ILLEGAL = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#(?:x0*(?:[0-8bcef]|1[0-9a-f])|0*(?:[0-8]|1[124-9]|2\\d|3[01]));",
    re.IGNORECASE,
)
_ENTITIES = "it uses XML entities, which are never expanded or fetched"


class UnreadableError(Exception):
    """The rest of the file cannot be read. What came before stands."""


def _as_cp1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", errors="replace"), error.end


codecs.register_error("torchmatrix-cp1252", _as_cp1252)


def _encoding(start: bytes) -> str:
    if evident := evident_encoding(start):
        return evident
    declared = re.search(rb"<\?xml[^>]*encoding=[\"']([\w.-]+)", start[:1024])
    try:
        name = declared[1].decode() if declared else "utf-8"
        # An editor that converts a file leaves the declaration as it was.
        return name if b"<a>".decode(name) == "<a>" and not name.lower().endswith("ascii") else "utf-8"
    except (LookupError, UnicodeError):
        return "utf-8"


def _chunks(path: Path) -> Iterator[str]:
    """The text from the first suite on. What precedes it is never parsed, and so neither is a DTD."""
    if path.stat().st_size > LARGEST_FILE:
        raise UnreadableError(f"it is over the limit of {LARGEST_FILE // MIB} MiB")
    with path.open("rb") as raw:
        encoding = _encoding(raw.read(1024))
    with path.open(encoding=encoding, errors="torchmatrix-cp1252") as file:
        text = file.read(_CHUNK)
        root = next((match for match in _ROOT.finditer(text) if match[1]), None)
        if "<!ENTITY" in text[: root.start() if root else None]:
            raise UnreadableError(_ENTITIES)
        if root is None:
            raise UnreadableError("it has no <testsuite>, so it is not JUnit XML" if text.strip() else "it is empty")
        text = text[root.start() :]
        while text:
            # A chunk ends with its line, so that it does not split a character reference.
            yield _ILLEGAL.sub("\ufffd", _DECLARATION.sub("", text + file.readline(_CHUNK)))
            text = file.read(_CHUNK)


def events(path: Path) -> Iterator[tuple[str, Element]]:
    """Start and end events, with tags in lower case and without a namespace."""
    parser: Any = XMLPullParser(("start", "end"))
    parser.feed("<file>")  # so that files which were joined, or have text after them, are still one document
    list(parser.read_events())
    depth = cases_seen = cases_in_text = 0
    chunks = _chunks(path)
    try:
        for chunk in chunks:
            cases_in_text += chunk.count("<testcase")
            parser.feed(chunk)
            if hasattr(parser, "flush"):  # newer expat holds a long token back until more arrives
                parser.flush()
            for event, element in parser.read_events():
                if event == "start":
                    depth += 1
                    if element.tag != "testcase" or "name" not in element.attrib:
                        element.tag = element.tag.rpartition("}")[2].lower()
                        element.attrib = {name.lower(): value for name, value in element.items()}
                    cases_seen += element.tag == "testcase"
                    if depth > DEEPEST_NESTING:
                        raise UnreadableError(f"it is nested more than {DEEPEST_NESTING} deep")
                else:
                    depth -= 1
                yield event, element
    except ParseError as error:
        if depth or cases_in_text > cases_seen or any("<testcase" in chunk for chunk in chunks):
            is_entity = error.code == errors.codes[errors.XML_ERROR_UNDEFINED_ENTITY]
            raise UnreadableError(
                _ENTITIES if is_entity else f"it is not well-formed XML ({errors.messages[error.code]})"
            ) from None
    if depth or cases_in_text > cases_seen == 0:
        raise UnreadableError("it is truncated, as when a job is killed while it writes")
