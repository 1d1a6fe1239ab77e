"""What we need of nox and can get only through its private API. pyproject.toml bounds nox for that reason."""

import nox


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
