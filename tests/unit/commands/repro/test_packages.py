"""Reading the lines of a package list."""

import pytest

from torchmatrix._commands.repro import packages
from torchmatrix._commands.repro.packages import Packages


@pytest.mark.parametrize(
    "line",
    [
        "My_Lib==1.2",
        "my.lib[extra] === 1.2 ; python_version > '3'",
        "my-lib    1.2",
        "my-lib    1.2    /home/me/my-lib",
        r"my-lib    1.2    C:\my-lib",
    ],
)
def test_a_version_is_read_from_each_kind_of_line(line):
    assert packages.read([line]) == Packages({"my-lib": "1.2"})


@pytest.mark.parametrize("line", ["my-lib @ git+https://example.org/x", "-e git+https://example.org/x#egg=my_lib"])
def test_a_url_is_read_from_each_kind_of_line(line):
    assert packages.read([line]) == Packages(urls={"my-lib": "git+https://example.org/x"})


@pytest.mark.parametrize("line", ["torch 2.1.0 crashes", "torch>=2.1.0", "torch==latest", "--index-url https://x"])
def test_other_lines_are_passed_over(line):
    assert packages.read([line]) == Packages()


def test_the_first_mention_wins():
    assert packages.read(["numpy==2.1.0", "numpy==1.26.4"]).versions == {"numpy": "2.1.0"}


def test_condas_own_packages_get_their_pypi_names_and_keep_their_builds():
    listed = packages.read(["pytorch 2.4.1 py3.10_cpu_0 pytorch", "numpy 2.1.0 pypi_0 pypi"], conda=True)
    assert listed == Packages({"torch": "2.4.1", "numpy": "2.1.0"}, conda_builds={"torch": "py3.10_cpu_0"})
