import pytest

from torchmatrix._base.errors import UsageError
from torchmatrix._runtimes.docker.address import check_url, machine_name, ssh_command


@pytest.mark.parametrize("url", ["ssh://", "ssh://Far:port", "ssh://me:qqzzjj@Far", "ssh://Far/run/docker.sock"])
def test_a_malformed_ssh_url_is_refused_without_its_password(url):
    with pytest.raises(UsageError, match=r"ssh://\[USER@\]HOST\[:PORT\]") as raised:
        check_url(url)
    assert "qqzzjj" not in str(raised.value)


@pytest.mark.parametrize(
    ("url", "ending"),
    [("ssh://me@Far:2222", ["-l", "me", "-p", "2222", "--", "Far", "id"]), ("ssh://[::1]", ["--", "::1", "id"])],
)
def test_ssh_gets_the_host_as_it_was_written(url, ending):
    assert ssh_command(url, "id")[-len(ending) :] == ending


def test_all_local_sockets_are_one_machine():
    assert machine_name("unix:///a.sock") == machine_name("unix:///b.sock") != machine_name("ssh://me@far")
