"""Listing the torch wheels on a page or in a folder."""

import pytest

from torchmatrix._stacks import indexes
from torchmatrix._stacks.resolve import Target
from torchmatrix._stacks.sources import Sources


def versions(folder, target):
    return [str(offer.version) for offer in indexes.offers(str(folder), target, Sources())]


def test_a_page_is_read_as_html(tmp_path):
    (tmp_path / "index.html").write_text(
        """
        <a data-requires-python=">=3.10" href="files/torch-2.1.0%2Bcpu-py3-none-any.whl?a=1&amp;b=2#sha256=0">x</a>
        <A HREF=torch-2.2.0-py3-none-any.whl>x</A>
        <a href="torch-2.3.0-py3-none-any.whl" data-yanked>x</a>
        <!-- <a href="torch-2.4.0-py3-none-any.whl">x</a> -->
        <a href="torchvision-0.20.0-py3-none-any.whl">x</a> <a href="torch-2.5.0.tar.gz">x</a> <a name="end"></a>
        """
    )
    offers = indexes.offers(str(tmp_path), Target("3.12"), Sources())
    assert [str(offer.version) for offer in offers] == ["2.1.0+cpu", "2.2.0"]
    assert offers[0].location == f"{tmp_path.as_uri()}/files/torch-2.1.0%2Bcpu-py3-none-any.whl?a=1&b=2#sha256=0"


@pytest.mark.parametrize(
    ("target", "fitting"),
    [
        (Target("3.12"), ["2.1.0", "2.5.0"]),
        (Target("3.13"), ["2.5.0"]),
        (Target("3.12", "linux-aarch64"), ["2.2.0"]),
        (Target("3.12", "darwin-arm64"), ["2.3.0"]),
    ],
)
def test_only_wheels_for_the_target_are_offered(tmp_path, target, fitting):
    for name in (
        "2.1.0-cp312-cp312-manylinux_2_28_x86_64",
        "2.2.0-cp312-cp312-manylinux_2_28_aarch64",
        "2.3.0-cp312-none-macosx_11_0_arm64",
        "2.4.0-cp313-cp313t-manylinux_2_28_x86_64",
        "2.5.0-cp310-abi3-manylinux_2_28_x86_64",
    ):
        (tmp_path / f"torch-{name}.whl").touch()
    assert versions(tmp_path, target) == fitting
