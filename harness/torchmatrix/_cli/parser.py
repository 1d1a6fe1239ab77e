"""The flags of every command."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from torchmatrix import __version__
from torchmatrix._base.errors import UsageError
from torchmatrix._options.model import RUNTIMES


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        hint = " Options for pytest go after `--`." if "unrecognized" in message else ""
        raise UsageError(f"{message}.{hint} See `{self.prog} --help`.")


def _names(text: str) -> list[str]:
    if not (names := [name.strip() for name in text.split(",") if name.strip()]):
        raise argparse.ArgumentTypeError("it needs a value")
    return names


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise argparse.ArgumentTypeError(f"`{text}` is not I/N with I from 1 to N, as in 1/3")
    return int(match[1]), int(match[2])


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"`{text}` is not a whole number above 0")
    return int(text)


def _add_stacks(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "stacks",
        nargs="*",
        metavar="STACK",
        help="cpu, cuda, rocm, rocm-wsl, xpu or your own; cuda@2.11.0 picks a release",
    )
    parser.add_argument(
        "--torch", type=_names, action="extend", metavar="V[,V...]", help="each stack at each of these releases"
    )


def _add_project(parser: argparse.ArgumentParser, *, suites: bool = False) -> None:
    group = parser.add_mutually_exclusive_group() if suites else parser
    group.add_argument("--project", type=Path, metavar="DIR", help="the project's folder (default: this one)")
    if suites:
        group.add_argument(
            "--suite",
            type=_names,
            action="extend",
            metavar="NAME[,NAME...]",
            help="bundled suites, in place of a project",
        )
    parser.add_argument("--config", type=Path, metavar="FILE", help="a config file from elsewhere")


def _add_runtime(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--runtime", choices=RUNTIMES, help="auto takes a container engine if one answers, else a venv")
    parser.add_argument("--interpreter", metavar="PATH", help="the Python that `--runtime current` uses")
    parser.add_argument(
        "--host",
        action="append",
        metavar="URL",
        help="a container engine, such as ssh://gpu1; repeat for a column each",
    )


def _add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=["cpu"], help="try a vendor's stack with no GPU")


def _add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")


def _add_testing(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--full", action="store_true", help="the full tier of the bundled suites")
    parser.add_argument("--workers", metavar="N", help="default: as many as cores, memory and GPUs allow")
    parser.add_argument("--test-timeout", metavar="SECONDS", help="default: 600")


def _add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--baseline", metavar="PATH", help="earlier results to compare with")
    parser.add_argument("--out", metavar="DIR", help="default: results")


def _add_run(parser: argparse.ArgumentParser) -> None:
    _add_stacks(parser)
    _add_project(parser, suites=True)
    for add in (_add_runtime, _add_device, _add_testing, _add_output):
        add(parser)
    parser.add_argument("--label", metavar="ID", help="the column's id")
    parser.add_argument(
        "--on-missing",
        choices=["skip", "fail"],
        help="for a stack with no device here (default: skip, or fail when CI is set)",
    )
    parser.add_argument("--retries", metavar="N", help="run a failed test again, in a fresh worker")
    parser.add_argument("--hash-seed", metavar="N", help="PYTHONHASHSEED (default: 0)")
    parser.add_argument("--shard", type=_shard, metavar="I/N", help="run the I-th of N parts")
    parser.add_argument("--durations", metavar="PATH", help="earlier results, to balance the shards")
    parser.add_argument("--only", action="append", metavar="TEST_ID", help="run just this of the collected tests")
    parser.add_argument("--cold", action="store_true", help="use no compile or build cache")
    parser.add_argument("--dry-run", action="store_true", help="show what would be built, installed and run")
    parser.epilog = "Everything after `--` goes to pytest."


def _add_bisect(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("stack", metavar="STACK", help="the stack whose torch version is varied")
    parser.add_argument(
        "--good", required=True, metavar="V", help="a version that passes; the newer one when looking for a fix"
    )
    parser.add_argument("--bad", required=True, metavar="V", help="a version that fails")
    parser.add_argument(
        "--script",
        type=Path,
        metavar="FILE",
        help="a Python script that exits 0 when good, and 125 when it cannot tell",
    )
    parser.add_argument(
        "--repeat", type=_positive, default=1, metavar="N", help="for a flaky test: good means N passes"
    )
    parser.add_argument("--restart", action="store_true", help="forget the steps of an earlier search")
    _add_json(parser)
    _add_project(parser, suites=True)
    for add in (_add_runtime, _add_device, _add_testing):
        add(parser)
    parser.epilog = "Without --script, the tests are those that the pytest arguments after `--` select."


def _build_parser() -> tuple[_Parser, dict[str, Any]]:
    root = _Parser(
        prog="torchmatrix", description="Run pytest on pinned PyTorch stacks of every vendor, and merge one report."
    )
    root.add_argument("--version", action="version", version=f"torchmatrix {__version__}")
    root.add_argument("--debug", action="store_true", help="show tracebacks")
    commands = root.add_subparsers(dest="command", metavar="COMMAND", parser_class=_Parser)

    def command(name: str, summary: str, *adders: Any) -> argparse.ArgumentParser:
        parser = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        parser.add_argument("--debug", action="store_true", help="show tracebacks")
        for add in adders:
            add(parser)
        return parser

    command("run", "build stacks, run the tests in each, and report", _add_run)
    report = command("report", "merge results folders and JUnit files into one report", _add_output)
    report.add_argument(
        "paths", nargs="+", metavar="[LABEL=]PATH", help="a results folder, a folder of those, or a JUnit file"
    )
    report.add_argument("--expect", type=_names, action="extend", metavar="ID,...", help="columns that must be there")

    repro = command(
        "repro", "rebuild someone's environment from a paste or from results", _add_project, _add_runtime, _add_device
    )
    repro.add_argument(
        "source", metavar="FILE|FOLDER|-", help="a paste, a pack or a column's folder; - is standard input"
    )
    repro.add_argument("--dry-run", action="store_true", help="only say what would be built")
    _add_json(repro)
    repro.add_argument(
        "--trust",
        action="store_true",
        help="allow the sender's URLs, images and test code, and running outside a container",
    )
    repro.add_argument("--python", metavar="3.X", help="another Python than the sender's")
    repro.add_argument("--name", help="the new stack's name")
    repro.add_argument("--out", metavar="DIR", help="default: results/NAME")
    pack = command("pack", "put a column into one file for `repro`", _add_project)
    pack.add_argument("column", type=Path, metavar="FOLDER", help="a column's folder, such as results/columns/cuda")
    pack.add_argument("--with-source", action="store_true", help="enclose the project's files")
    pack.add_argument("--out", dest="file", type=Path, metavar="FILE", help="default: ID.torchmatrix.zip")
    snapshot = command("snapshot", "describe an environment that torchmatrix did not make, for `repro`")
    snapshot.add_argument("--interpreter", metavar="PATH", help="its Python (default: this one)")
    snapshot.add_argument("--out", dest="file", type=Path, metavar="FILE", help="default: standard output")
    command("bisect", "find the torch version at which a test or a script changed", _add_bisect)

    command("list", "show the stacks", _add_stacks, _add_project, _add_json)
    command(
        "doctor",
        "say what this machine can run, and the fix for what it cannot",
        _add_stacks,
        _add_project,
        _add_runtime,
    )
    command("lock", "resolve stacks, and write their locks into the project", _add_stacks, _add_project)
    build = command(
        "build", "build stacks, and run the checks that need no GPU", _add_stacks, _add_project, _add_runtime
    )
    build.add_argument("--push", action="store_true", help="push each image to the configured registry")
    build.add_argument("--no-check", action="store_true", help="only build")
    shell = command(
        "shell", "open a shell in a stack, or run the command after `--`", _add_stacks, _add_runtime, _add_device
    )
    _add_project(shell, suites=True)
    clean = command("clean", "remove the images, venvs and caches that torchmatrix made", _add_project)
    clean.add_argument("--host", action="append", metavar="URL", help="a container engine to clean")
    clean.add_argument("--dry-run", action="store_true", help="only say what would be removed")
    return root, commands.choices


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """`rest` holds what followed the first `--`."""
    split = arguments.index("--") if "--" in arguments else len(arguments)
    own, rest = [word for word in arguments[:split] if word != "--debug"], list(arguments[split + 1 :])
    root, commands = _build_parser()
    if not own or own[0] not in commands:
        root.parse_args(own or ["--help"])
    # Stacks may stand before, between or after the flags.
    options: argparse.Namespace = commands[own[0]].parse_intermixed_args(own[1:])
    if rest and own[0] not in ("run", "bisect", "shell"):
        raise UsageError(f"`{own[0]}` takes nothing after `--`.")
    options.command, options.rest = own[0], rest
    return options
