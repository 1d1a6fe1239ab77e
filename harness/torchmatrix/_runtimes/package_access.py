"""What an installer inside an image's build or a job needs to reach the user's indexes."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, urlsplit

from torchmatrix._base.text import read_text
from torchmatrix._protocol.job import INSTALLER_VARIABLE, Job, Purpose
from torchmatrix._protocol.logins import without_logins
from torchmatrix._runtimes.interface import Launch
from torchmatrix._stacks.sources import Sources

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def job_secrets(launch: Launch, job: Job) -> dict[str, str]:
    """Return the variables that travel beside a job. It gets a login only if it has `setup`, or is a shell."""
    may_log_in = job.purpose is Purpose.SHELL or bool(job.options.get("setup"))
    variables = proxy_variables(os.environ)
    index_url = launch.sources.index_url
    if index_url and may_log_in:
        variables["UV_DEFAULT_INDEX"] = with_netrc_login(index_url)
    elif index_url:
        variables["UV_DEFAULT_INDEX"] = index_url
    if not variables:
        return dict(launch.secrets)
    text = json.dumps(variables)
    if not may_log_in:
        text = without_logins(text)
    return {**launch.secrets, INSTALLER_VARIABLE: text}


def proxy_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the proxy settings, in both of the spellings that programs read."""
    variables = {}
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        value = environment.get(name) or environment.get(name.upper())
        if value:
            variables[name] = value
            variables[name.upper()] = value
    return variables


def certificates(sources: Sources) -> bytes:
    """Return the configured certificates. A bundle may hold a private key too, which must stay on this machine."""
    if not sources.ca_bundle:
        return b""
    blocks = _CERTIFICATE.findall(read_text(Path(sources.ca_bundle)))
    return "".join(f"{block}\n" for block in blocks).encode()


def with_netrc_login(url: str) -> str:
    """Put the login that .netrc has for a URL into it."""
    from requests.utils import get_netrc_auth  # slow to import, and few commands need it

    login = get_netrc_auth(url)
    if login is None or "@" in urlsplit(url).netloc:
        return url
    user, password = login
    return url.replace("://", f"://{quote(user, safe='')}:{quote(password, safe='')}@", 1)
