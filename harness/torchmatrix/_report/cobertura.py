"""Writes the combined coverage as coverage.xml, in the Cobertura format that coverage.py also writes."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from torchmatrix._base.files import write_text
from torchmatrix._protocol.coverage import FileCoverage
from torchmatrix._protocol.text import printable
from torchmatrix._results.analysis.coverage import totals_of
from torchmatrix._results.storage.results_folder import COVERAGE_SIGN


def write(files: Mapping[str, FileCoverage], path: Path) -> None:
    totals = totals_of(files.values())
    root = Element("coverage", version=COVERAGE_SIGN, timestamp=str(int(time.time() * 1000)))
    root.set("lines-valid", str(totals.lines))
    root.set("lines-covered", str(totals.lines_run))
    root.set("branches-valid", str(totals.branches))
    root.set("branches-covered", str(totals.branches_run))
    root.attrib.update(_rates(files.values()))
    sources = SubElement(root, "sources")
    SubElement(sources, "source").text = "."
    packages = SubElement(root, "packages")
    for package_name, own_files in _by_package(files).items():
        package = SubElement(packages, "package", _rates(own_files.values()), name=package_name)
        classes = SubElement(package, "classes")
        classes.extend(_class_element(name, file) for name, file in own_files.items())
    ElementTree.indent(root)
    write_text(path, ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode() + "\n")


def _by_package(files: Mapping[str, FileCoverage]) -> dict[str, dict[str, FileCoverage]]:
    packages: dict[str, dict[str, FileCoverage]] = defaultdict(dict)
    for path, file in files.items():
        name = printable(path)
        packages[str(PurePosixPath(name).parent).replace("/", ".")][name] = file
    return packages


def _rates(files: Iterable[FileCoverage]) -> dict[str, str]:
    totals = totals_of(files)
    line_rate = _rate(totals.lines_run, totals.lines)
    return {"line-rate": line_rate, "branch-rate": _rate(totals.branches_run, totals.branches), "complexity": "0"}


def _rate(part: int, whole: int) -> str:
    if whole == 0:
        return "1"
    return f"{part / whole:.4g}"


def _class_element(path: str, file: FileCoverage) -> Element:
    element = Element("class", _rates([file]), name=PurePosixPath(path).name, filename=path)
    SubElement(element, "methods")
    lines = SubElement(element, "lines")
    executed = set(file.executed_lines)
    taken = Counter(branch[0] for branch in file.executed_branches)
    possible = taken + Counter(branch[0] for branch in file.missing_branches)
    for number in sorted([*executed, *file.missing_lines]):
        line = SubElement(lines, "line", number=str(number), hits=str(int(number in executed)))
        if possible[number]:
            percent = 100 * taken[number] // possible[number]
            line.set("branch", "true")
            line.set("condition-coverage", f"{percent}% ({taken[number]}/{possible[number]})")
    return element
