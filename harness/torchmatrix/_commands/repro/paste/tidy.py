"""Undoes what issue trackers, chat clients and terminals do to a paste."""

import html
import re

from torchmatrix._commands.repro.paste import formats
from torchmatrix._protocol.text import printable
from torchmatrix._vendors import VENDORS


def _label_pattern() -> re.Pattern[str]:
    labels = []
    for vendor in VENDORS.values():
        signs = vendor.names.paste
        labels += [*signs.build_labels, *signs.other_labels]
        if signs.driver_label:
            labels.append(signs.driver_label)
    flavours = "|".join(vendor.flavour for vendor in VENDORS.values())
    for report_format in (formats.COLLECT_ENV, *formats.FORMATS):
        labels += [label.replace("{vendor}", f"(?:{flavours})") for label in report_format.labels]
    label = rf"(?:{'|'.join(dict.fromkeys(labels))}) {{0,40}}:"
    package_prefix = r"\[(?:pip3?|conda)\]"
    return re.compile(rf"(?<![\w.])(?:{label}|{package_prefix})", re.IGNORECASE)


# A paste that has lost its line breaks is cut before each of these. So is a line with a logger's prefix.
_LABEL = _label_pattern()
_BULLET_BEFORE_LABEL = re.compile(r" - (?=[^:\n]{1,60}:)")
_BEFORE_PIN = re.compile(r"(?<=\s)(?=[A-Za-z][\w.-]{0,99}(?:==\d| @ ))")
_BEFORE_PIP_ROW = re.compile(r"(?<=\s)(?=[A-Za-z_][\w.-]{0,99} {1,80}\d+(?:\.\d\S{0,80})?(?:\s|$))")
# In conda's table, a build of `0` after a name would pass for a version, so a version must have a dot.
_BEFORE_CONDA_ROW = re.compile(r"(?<=\s)(?=[A-Za-z_][\w.-]{0,99} {1,80}\d+\.\d)")
_QUOTE_MARK = re.compile(r"\s>(?=\s|$)")

_LONGEST_ROW = 300
_TABLE_HEADING = re.compile(r"\b(Package {1,80}Version|(?P<conda>Name {1,80}Version {1,80}Build))\b", re.IGNORECASE)
_TAG_OR_CODE_MARK = re.compile(r"<br ?/?>|</?(?:details|summary|pre|code|p)>|```\w{0,12}(?=\s)|`")
_WORD_IN_CODE_MARKS = re.compile(r"(?<!`)`([A-Za-z]{1,30})`(?= )")
# ComfyUI stamps each piece of a line, so these also stand between a label and its value.
_TIME_STAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[.,]\d{1,9} - ")
_MARKDOWN_ESCAPE = re.compile(r"\\([\[\]_*+#.-])")
_ZERO_WIDTH = re.compile("[\u200b\ufeff]")
_ANY_SPACE = re.compile(r"[^\S\n]")
_TWO_CELLS = re.compile(r"\| *(?P<label>[^|]*?):? *\|(?P<value>[^|]*)\|")
_CODE_IN_CELL = re.compile(r"(?<=\| )`([^`|\n]{1,100})`")
# uv shows an upgrade as a line for what it removes and a line for what it adds.
_REPLACED_BY_UV = re.compile(r"- ([\w.-]{1,100})==\S{1,100}[\s>]{1,20}\+ (?=\1==)")
# Indents, quote marks, bullets and the time stamps of CI logs.
_MARGIN = re.compile(r"^(?:[\s>]|[-*+] |\d{4}-\d\d-\d\dT[\d:.]+Z )+")


def lines(text: str) -> list[str]:
    """Return the lines that a paste had when it was printed, without margins and blank lines."""
    clean_lines = []
    for pasted_line in _without_markup(text).split("\n"):
        for line in _restore_breaks(pasted_line):
            if clean_line := _MARGIN.sub("", line).strip():
                clean_lines.append(_row_as_label(clean_line))
    return clean_lines


def _row_as_label(line: str) -> str:
    """Write a Markdown table's row of two cells as `label: value`. Return any other line as it is."""
    if len(line) <= _LONGEST_ROW and (row := _TWO_CELLS.fullmatch(line)):
        return f"{row['label']}: {row['value'].strip()}"
    return line


def _without_markup(text: str) -> str:
    is_from_json = text.count("\\n") > text.count("\n")
    if is_from_json:
        text = text.replace("\\r", "").replace("\\n", "\n")
    text = html.unescape(text) + "\n"
    text = _ZERO_WIDTH.sub("", text)
    text = _ANY_SPACE.sub(" ", text)
    text = text.replace("\N{FULLWIDTH COLON}", ": ")
    text = _REPLACED_BY_UV.sub("+ ", text)
    text = _CODE_IN_CELL.sub(r"\1", text)
    text = _WORD_IN_CODE_MARKS.sub(r"\1", text)
    text = _TAG_OR_CODE_MARK.sub("\n", text)
    text = _MARKDOWN_ESCAPE.sub(r"\1", text)
    text = _TIME_STAMP.sub(" ", text)
    text = text.replace("**", "")
    return printable(text)


def _restore_breaks(pasted_line: str) -> list[str]:
    text = _QUOTE_MARK.sub("\n", pasted_line)
    text = _BULLET_BEFORE_LABEL.sub("\n", text)
    text = _LABEL.sub(r"\n\g<0>", text)
    restored = []
    for piece in text.split("\n"):
        restored += _split_package_list(piece)
    return restored


def _split_package_list(line: str) -> list[str]:
    """Cut a line that holds a whole table or freeze into its rows. Return any other line as it is."""
    if heading := _TABLE_HEADING.search(line):
        before_row = _BEFORE_PIP_ROW
        if heading["conda"]:
            before_row = _BEFORE_CONDA_ROW
        return [line[: heading.start()], heading[0], *before_row.split(line[heading.end() :])]
    is_install_command = "install" in line.split()[:4]
    if line.count("==") >= 3 and not is_install_command:
        return _BEFORE_PIN.split(line)
    return [line]
