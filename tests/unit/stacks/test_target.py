import platform

import pytest

from torchmatrix._stacks.target import Target


@pytest.mark.parametrize(("glibc", "tag"), [("2.28", "2_28"), ("2.30", "2_28"), ("2.34", "2_34"), ("2.41", "2_36")])
def test_a_venv_gets_no_wheel_for_a_newer_glibc_than_the_machine_has(monkeypatch, glibc, tag):
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", glibc))
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    monkeypatch.setattr("sys.platform", "linux")
    target = Target.of_this_machine("3.11")
    assert target.uv_platform == f"x86_64-manylinux_{tag}"
    assert bool(target.key_suffix) == (tag != "2_36")
