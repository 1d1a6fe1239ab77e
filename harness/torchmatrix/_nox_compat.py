"""What we need of nox and can get only through its private API. pyproject.toml bounds nox for that reason."""

from collections.abc import Callable, Mapping
from typing import Any

import nox
import nox.registry


class _Registry(dict[str, Any]):
    """nox's table of sessions, in which the name of an offered session still counts as free.

    nox warns of a name that is registered twice, and says that this will become an error.
    """

    def __init__(self, sessions: Mapping[str, Any]) -> None:
        super().__init__(sessions)
        self.offered: dict[str, Any] = {}

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) and not self.is_offered(str(name))

    def is_offered(self, name: str) -> bool:
        return name in self.offered and self.get(name) is self.offered[name]


def _registry() -> _Registry:
    if not isinstance(nox.registry._REGISTRY, _Registry):
        nox.registry._REGISTRY = _Registry(nox.registry._REGISTRY)
    return nox.registry._REGISTRY


def offer_session(name: str, function: Callable[[nox.Session], None], *, is_default: bool) -> None:
    """Add a session that gives way to the noxfile's own of that name, whether that is defined earlier or later."""
    registry = _registry()
    if name not in registry:
        register = nox.session(name=name, python=False, default=is_default, allow_parallel=False)
        registry.offered[name] = register(function)


def is_offered(name: str) -> bool:
    """Tell whether the session of this name is still the one that was offered."""
    return _registry().is_offered(name)


def sessions_to_come(session: nox.Session) -> list[str]:
    """Name the selected sessions that will run after this one."""
    names = []
    for runner, is_selected in session._runner.manifest.list_all_sessions():
        if is_selected:
            names.append(runner.name)
    return names


def is_install_only(session: nox.Session) -> bool:
    """Tell whether nox was given --install-only."""
    return bool(session._runner.global_config.install_only)
