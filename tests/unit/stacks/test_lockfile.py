"""The lock format, and the check that a lock has the torch that was asked for."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._stacks import lockfile
from torchmatrix._stacks.lockfile import Lock, Pin

TITLE = "# torchmatrix lock, format 1\n"
HASH = f"--hash=sha256:{'0' * 64}"
PINS = st.builds(
    Pin,
    st.from_regex(r"[a-z]{1,6}", fullmatch=True),
    st.sampled_from(["1.0", "2.15.0+rocm10.0", "3.0.dev20260101"]),
    st.lists(st.binary(min_size=32, max_size=32).map(bytes.hex), min_size=1, max_size=3),
    st.sampled_from(lockfile.SECTIONS),
)


def lock_of(requirements):
    return Lock([Pin(*requirement.split("==")) for requirement in requirements.split()])


@given(st.lists(PINS, unique_by=lambda pin: pin.name), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_a_lock_reads_back_however_it_was_saved(tmp_path_factory, pins, encoding):
    written = Lock(pins, {"index": "xpu", "origin": "Two\nlines."})
    path = tmp_path_factory.getbasetemp() / "lock.txt"
    path.write_bytes(written.render().replace("\n", "\r\n").encode(encoding))
    lock = lockfile.read(path)
    assert (sorted(lock.pins, key=str), lock.header, lock.digest) == (
        sorted(pins, key=str),
        written.header,
        written.digest,
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (f"{TITLE}--index-url http://127.0.0.1", "with hashes"),
        (f"{TITLE}a @ http://127.0.0.1/a.whl", "with hashes"),
        (f"{TITLE}-r other.txt", "with hashes"),
        (f"{TITLE}a==1", "with hashes"),
        (f"{TITLE}a==one {HASH}", "with hashes"),
        (f"{TITLE}a_b==1 {HASH}\nA.B==2 {HASH}", "pins a-b twice"),
        (f"{TITLE}# section: other", "unknown section"),
        (f"a==1 {HASH}", "not a torchmatrix lock"),
        ("# torchmatrix lock, format 2", "Upgrade torchmatrix"),
    ],
)
def test_a_lock_holds_only_hashed_pins(text, complaint):
    with pytest.raises(UsageError, match=complaint):
        lockfile.parse(text, "lock.txt")


@pytest.mark.parametrize(
    ("requirements", "backend", "complaint"),
    [
        ("numpy==2.0", "", "torch nowhere"),
        ("torch==2.13.0", "", "torch 2.13.0, not 2.14.0"),
        ("torch==2.14.0 nvidia-cublas==13.0 triton==3.8.0", "rocm", "a cuda build, and this stack needs rocm"),
        ("torch==2.14.0 triton==3.8.0", "cuda", "a cpu build"),
        ("torch==2.14.0+xpu", "xpu", "this one has none"),
        ("torch==2.14.0+rocm7.2 triton==3.8.0 triton-rocm==3.8.0", "rocm", "has triton and triton-rocm"),
    ],
)
def test_a_lock_of_the_wrong_flavour_is_refused(requirements, backend, complaint):
    with pytest.raises(BuildError, match=complaint):
        lockfile.check_flavour(lock_of(requirements), backend, "2.14.0")
