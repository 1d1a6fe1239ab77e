"""What the build of torch for no GPU is called."""

from torchmatrix._vendors.vocabulary import Names, PasteSigns

BUILD = "cpu"

NAMES = Names(
    device_words=["cpu"],
    build_prefix=BUILD,
    index_build=BUILD,
    build_format=BUILD,
    paste=PasteSigns(conda_build="cpu"),
)
