"""What an engine's URL tells. This does not import the Docker SDK."""

from urllib.parse import urlsplit

from torchmatrix._base.errors import UsageError
from torchmatrix._runtimes.interface import THIS_MACHINE

_SCHEMES = ("unix", "http+unix", "ssh", "tcp", "http", "https")
_SSH_OPTIONS = ("-oBatchMode=yes", "-oConnectTimeout=10", "-oServerAliveInterval=10", "-oServerAliveCountMax=4")
_SSH_FORM = "an ssh host is written ssh://[USER@]HOST[:PORT], with no password and no path."


def check_url(url: str) -> None:
    """Raise UsageError unless this can be an engine's URL."""
    parts = urlsplit(url)
    if parts.scheme not in _SCHEMES:
        raise UsageError(f"`{url}` is not an engine's URL. Write ssh://HOST, tcp://HOST:PORT or unix://PATH.")
    if parts.scheme == "ssh":
        ssh_command(url, "")


def is_remote(url: str) -> bool:
    return "unix" not in urlsplit(url).scheme


def machine_name(url: str) -> str:
    """Name the machine that the engine runs on."""
    if is_remote(url):
        return urlsplit(url).netloc.rpartition("@")[2]
    return THIS_MACHINE


def ssh_command(url: str, remote_command: str) -> list[str]:
    """Return the command that runs `remote_command` on the host of an ssh:// URL, and never prompts."""
    parts = urlsplit(url)
    if not parts.hostname or parts.password is not None or parts.path.strip("/"):
        raise UsageError(_SSH_FORM)
    try:
        port = parts.port
    except ValueError:
        raise UsageError(_SSH_FORM) from None

    command = ["ssh", "-T", *_SSH_OPTIONS]
    if parts.username:
        command += ["-l", parts.username]
    if port:
        command += ["-p", str(port)]
    # `hostname` is in lower case, and an alias in ssh's config may not be.
    host_and_port = parts.netloc.rpartition("@")[2].lstrip("[")
    host = host_and_port[: len(parts.hostname)]
    return [*command, "--", host, remote_command]
