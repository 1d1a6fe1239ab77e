import pytest

from torchmatrix._project.package_names import seems_to_provide


@pytest.mark.parametrize(
    ("package", "module"),
    [
        ("pillow", "PIL"),
        ("opencv-python", "cv2"),
        ("opencv-contrib-python", "cv2"),
        ("scikit-learn", "sklearn"),
        ("beautifulsoup4", "bs4"),
        ("setuptools", "pkg_resources"),
        ("google-cloud-storage", "google"),
        ("typing-extensions", "typing_extensions"),
    ],
)
def test_a_package_is_matched_with_its_module(package, module):
    assert seems_to_provide(package, module)


@pytest.mark.parametrize(("package", "module"), [("scikit-image", "sklearn"), ("torchvision", "torch")])
def test_a_like_name_is_not_enough(package, module):
    assert not seems_to_provide(package, module)
