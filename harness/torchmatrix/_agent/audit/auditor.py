"""Puts the audit's watchers in place, once torch is there."""

from __future__ import annotations

import contextlib
import functools
import os

from ..absent.import_hooks import after_import
from ..compat import torch_compiler, torch_dispatch
from . import findings
from .eager import OperatorWatcher
from .functions import FunctionWatcher
from .graphs.watching import watch_compiled_graphs
from .sources import SourceFinder


class Auditor:
    def __init__(self, project: str) -> None:
        sources = SourceFinder(project)
        self._operators = OperatorWatcher(sources)
        self._operators.mode.stay_on_top()
        torch_dispatch.keep_own_kernels()
        torch_dispatch.follow_autocast()
        torch_dispatch.wrap_custom_functions(FunctionWatcher(self._operators, sources).apply)
        after_import(torch_compiler.GRAPH_MODULE, functools.partial(watch_compiled_graphs, sources))
        os.register_at_fork(after_in_child=_stop_in_child)

    def watching(self) -> contextlib.AbstractContextManager[None]:
        """Watch this thread's operators, and those of the backward passes that it starts."""
        return self._operators.mode.active()


def _stop_in_child() -> None:
    findings.current().is_open = False
