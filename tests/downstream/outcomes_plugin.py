"""The reference's only plugin. It writes down the categories in which pytest's own summary counts each test."""

import json
from pathlib import Path


def pytest_addoption(parser):
    parser.addoption("--categories-file", type=Path)


def pytest_terminal_summary(terminalreporter, config):
    categories = {}
    for category, entries in terminalreporter.stats.items():
        if category in ("warnings", "deselected"):  # these hold no reports
            continue
        for report in entries:
            categories.setdefault(report.nodeid, []).append(category)
    config.option.categories_file.write_text(json.dumps(categories), encoding="utf-8")
