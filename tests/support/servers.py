"""Real servers that tests start for themselves, on loopback or on a socket in a temporary folder."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import docker
import pytest

from support.command import wait_until

_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])


def need(*programs):
    if os.geteuid():
        pytest.skip(f"only root can start {programs[0]}")
    if absent := [name for name in programs if not shutil.which(name, path=_PATH)]:
        pytest.skip(f"needs {', '.join(absent)}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _listens(address):
    """Tell whether a server answers at a (host, port) pair, or at a socket's path."""
    family = socket.AF_INET
    if isinstance(address, Path):
        family, address = socket.AF_UNIX, str(address)
    with socket.socket(family) as probe:
        return probe.connect_ex(address) == 0


def _descendants(pid):
    pids = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, listing.read_text().split()):
                pids += [child, *_descendants(child)]
    return pids


class Servers(contextlib.ExitStack):
    """A folder and the processes that use it. Not pytest's folder, whose path is too long for a socket."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="tm-", dir="/tmp"))
        self.folder.chmod(0o755)
        self.callback(self._remove_folder)

    def _remove_folder(self):
        mounts = [line.split()[1] for line in Path("/proc/self/mounts").read_text().splitlines()]
        for mount in reversed(mounts):
            if Path(mount).is_relative_to(self.folder):
                subprocess.run(["umount", "--lazy", mount], check=False)
        shutil.rmtree(self.folder, ignore_errors=True)

    def write(self, name, *lines, mode=0o644):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{line}\n" for line in lines))
        path.chmod(mode)
        return path

    def wrap(self, program, *lines):
        """Put a script of this name first on the PATH that it returns."""
        self.write(f"bin/{program}", "#!/bin/sh", *lines, mode=0o755)
        return f"{self.folder}/bin{os.pathsep}{os.environ['PATH']}"

    def start(self, address, program, *arguments, env=None):
        with tempfile.NamedTemporaryFile(dir=self.folder, suffix=".log", delete=False) as log:
            process = subprocess.Popen(
                [shutil.which(program, path=_PATH), *map(str, arguments)],
                env={**os.environ, "PATH": _PATH, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.callback(_stop, process)
        wait_until(lambda: _listens(address) or process.poll() is not None)
        assert process.poll() is None, Path(log.name).read_text()
        return process


def _stop(process):
    process.terminate()
    try:
        process.wait(60)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


class _Engine:
    def __init__(self, servers, name):
        self.socket = servers.folder / f"{name}.sock"
        self.url = f"unix://{self.socket}"

    def _connect(self, servers):
        self.api = docker.APIClient(self.url, timeout=600)
        servers.callback(self.api.close)


class Dockerd(_Engine):
    """An empty engine that leaves the machine's firewall alone."""

    def __init__(self, servers):
        need("dockerd", "docker")
        super().__init__(servers, "second")
        folder, bridge = servers.folder, "none"
        # --bridge=none would delete docker0 from under the first engine.
        if any(name == "docker0" for _, name in socket.if_nameindex()):
            need("ip")
            bridge = folder.name
            subprocess.run(["ip", "link", "add", bridge, "type", "bridge"], check=True)
            servers.callback(subprocess.run, ["ip", "link", "delete", bridge], check=False)
        servers.start(
            self.socket,
            "dockerd",
            *(f"--{name}=false" for name in ("iptables", "ip6tables", "ip-forward", "ip-masq")),
            f"--bridge={bridge}",
            f"--config-file={servers.write('daemon.json', '{}')}",
            f"--containerd-namespace={folder.name}",
            f"--containerd-plugins-namespace={folder.name}-plugins",
            f"--data-root={folder}/data",
            f"--exec-root={folder}/exec",
            f"--pidfile={folder}/dockerd.pid",
            f"--host={self.url}",
        )
        self._connect(servers)


class Podman(_Engine):
    def __init__(self, servers):
        need("podman", "runc")
        super().__init__(servers, "podman")
        folder = servers.folder
        config = servers.write(
            "containers.conf",
            "[containers]",
            'default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]',
            'netns = "host"',
            "[network]",
            f'network_config_dir = "{folder}/networks"',
            "[engine]",
            'runtime = "runc"',
            'cgroup_manager = "cgroupfs"',
            'events_logger = "file"',
        )
        self.env = {"CONTAINERS_CONF": str(config)}
        self.command = ["podman", f"--root={folder}/root", f"--runroot={folder}/run", f"--tmpdir={folder}/tmp"]
        self.command += ["--storage-driver=overlay"]
        servers.start(self.socket, *self.command, "system", "service", "--time=0", self.url, env=self.env)
        self._connect(servers)

    def __call__(self, *arguments):
        return subprocess.check_output([*self.command, *arguments], env={**os.environ, **self.env}, text=True)


def registry(servers):
    """Start a registry, and return the name of a repository in it."""
    need("docker-registry")
    port = free_port()
    config = servers.write(
        "registry.yml",
        "version: 0.1",
        f"storage: {{filesystem: {{rootdirectory: {servers.folder}/registry}}}}",
        f"http: {{addr: '127.0.0.1:{port}'}}",
    )
    servers.start(("127.0.0.1", port), "docker-registry", "serve", config)
    return f"127.0.0.1:{port}/team/torchmatrix"


class Sshd:
    """With `path` as PATH, `ssh Far` reaches the engine, and `ssh stranger` meets a host key that it does not know."""

    def __init__(self, servers, engine_url):
        need("sshd", "ssh", "ssh-keygen")
        self._servers, self._port, folder = servers, free_port(), servers.folder
        for key in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        Path("/run/sshd").mkdir(exist_ok=True)  # the path is compiled in
        self._log = folder / "sshd.log"
        self._config = servers.write(
            "sshd_config",
            f"ListenAddress 127.0.0.1:{self._port}",
            f"HostKey {folder}/host_key",
            f"AuthorizedKeysFile {folder}/user_key.pub",
            f"SetEnv DOCKER_HOST={engine_url}",
            *("AuthenticationMethods publickey", "PidFile none", "StrictModes no", "UsePAM yes"),
        )
        self.known_hosts = servers.write("known_hosts", f"far {(folder / 'host_key.pub').read_text()}")
        client = servers.write(
            "ssh_config",
            *("Host Far", "HostKeyAlias far", "Host *", "HostName 127.0.0.1", f"Port {self._port}"),
            *(f"IdentityFile {folder}/user_key", "IdentitiesOnly yes", "IdentityAgent none"),
            *(f"UserKnownHostsFile {self.known_hosts}", "GlobalKnownHostsFile none"),
        )
        self.path = servers.wrap("ssh", f'exec {shutil.which("ssh")} -F {client} "$@"')
        self.start()

    def start(self):
        self._process = self._servers.start(("127.0.0.1", self._port), "sshd", "-Df", self._config, "-E", self._log)

    def logins(self):
        return self._log.read_text().count("Accepted publickey")

    def cut(self):
        """Drop every connection, and take no new one."""
        for pid in [self._process.pid, *_descendants(self._process.pid)]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._process.wait()


class Slurm:
    """One node, which claims four cores. The `closed` partition takes jobs and starts none."""

    def __init__(self, servers):
        need("slurmctld", "slurmd", "sbatch", "munged", "unshare")
        folder, ports = servers.folder, (free_port(), free_port())
        key, munge = servers.write("munge.key", os.urandom(64).hex(), mode=0o600), folder / "munge.sock"
        files = (f"--{name}-file={folder}/munge.{name}" for name in ("pid", "log", "seed"))
        servers.start(munge, "munged", "--foreground", "--force", f"--key-file={key}", f"--socket={munge}", *files)
        config = servers.write(
            "slurm.conf",
            *("ClusterName=test", "SlurmctldHost=localhost(127.0.0.1)", "SlurmUser=root", f"AuthInfo=socket={munge}"),
            *(f"SlurmctldPort={ports[0]}", f"SlurmdPort={ports[1]}"),
            "CommunicationParameters=NoCtldInAddrAny,NoInAddrAny",
            *(f"StateSaveLocation={folder}/state", f"SlurmdSpoolDir={folder}/spool"),
            *(f"SlurmctldPidFile={folder}/slurmctld.pid", f"SlurmdPidFile={folder}/slurmd.pid"),
            *("ProctrackType=proctrack/linuxproc", "TaskPlugin=task/none", "MpiDefault=none", "MailProg=/bin/true"),
            *("SelectType=select/cons_tres", "SelectTypeParameters=CR_CPU", "SlurmdParameters=config_overrides"),
            *("SchedulerParameters=batch_sched_delay=0,sched_interval=1", "ReturnToService=2"),
            "NodeName=localhost NodeAddr=127.0.0.1 CPUs=4",
            "PartitionName=open Nodes=localhost Default=YES",
            "PartitionName=closed Nodes=localhost State=DOWN",
        )
        self.env = {"SLURM_CONF": str(config)}
        for port, daemon in zip(ports, ("slurmctld", "slurmd"), strict=True):
            # They listen on the address of the machine's name, so each gets a name of its own.
            script = f"hostname localhost && exec {daemon} -D"
            servers.start(("127.0.0.1", port), "unshare", "--uts", "sh", "-c", script, env=self.env)
        wait_until(lambda: self("sinfo", "--noheader", "--partition=open", "--format=%T") == ["idle"])
        servers.callback(self.drain)

    def __call__(self, *command):
        return subprocess.check_output(command, env={**os.environ, **self.env}, text=True).splitlines()

    def jobs(self):
        return self("squeue", "--noheader", "--array", "--format=%i")

    def drain(self):
        self("scancel", "--me")
        wait_until(lambda: not self.jobs())
