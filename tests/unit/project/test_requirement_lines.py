import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix._base.errors import UsageError
from torchmatrix._project.requirement_lines import Line, LocalLine, gather


def gather_file(folder, text):
    (folder / "requirements.txt").write_text(text)
    return gather(["-r requirements.txt"], folder)


@pytest.mark.parametrize("form", ["-r {}", "-r{}", "--requirement {}", "--requirement={}", "-r '{}'  # why"])
def test_files_name_each_other_from_their_own_folder(tmp_path, form):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/base.txt").write_text("six\r\n-c limits.txt\r\n-r ../requirements.txt", encoding="utf-16")
    (tmp_path / "more/limits.txt").write_text("numpy<2")
    lines = gather_file(tmp_path, form.format("more/base.txt") + "\nnumpy")
    assert (lines.requirements, lines.constraints) == ([Line("six"), Line("numpy")], [Line("numpy<2")])


@pytest.mark.parametrize("prefix", ["", "-e "])
def test_a_url_without_a_name_is_left_to_uv(tmp_path, prefix):
    url = "git+https://example.org/lib.git@v1#egg=lib"
    assert gather_file(tmp_path, prefix + url).for_uv == [url]


def test_hashes_stay_with_their_requirement(tmp_path):
    text = "six==1 ; os_name == 'posix' \\\n  --hash=sha256:aa \\\n  --hash sha256:bb\n  # via x \\\nnumpy"
    assert gather_file(tmp_path, text).requirements == [
        Line("six==1 ; os_name == 'posix'", ["aa", "bb"]),
        Line("numpy"),
    ]


@pytest.mark.parametrize("line", [".[test, plots]", "-e .[test,plots]", "-e ./[test,plots]"])
def test_a_dot_is_the_project_itself(tmp_path, line):
    lines = gather_file(tmp_path, line)
    assert (lines.own_extras, lines.requirements) == (["test", "plots"], [])


@pytest.mark.parametrize(
    "line",
    [
        "./my sub[a]",
        "{}[a]",
        "sub[a] @ file://{}",
        "sub[a]@file:my%20sub",
        "sub[a] @ file://./my%20sub",
        "sub[a] @ {{root:uri}}/my sub",
        "sub[a] @ file:///${{PROJECT_ROOT}}/my%20sub",
        "sub[a] @ file:.#subdirectory=my%20sub",
    ],
)
def test_a_local_path_starts_at_the_project_and_not_at_its_file(tmp_path, line):
    for folder in ("my sub", "requirements"):
        (tmp_path / folder).mkdir()
    (tmp_path / "my sub/setup.py").touch()
    (tmp_path / "requirements/test.txt").write_text(line.format(tmp_path / "my sub"))
    assert gather(["-r requirements/test.txt"], tmp_path).local == [LocalLine(tmp_path / "my sub", ["a"])]


def test_a_line_in_deps_may_have_a_comment(tmp_path):
    assert gather(["six  # for old code", ""], tmp_path).requirements == [Line("six")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-e ./absent", "there is nothing at"),
        ("lib @ file:///absent/lib", "there is nothing at"),
        ("..", "no pyproject.toml or setup.py"),
        ("./requirements.txt", "Write `-r` before it"),
        ("numpy>>2", "not a valid requirement"),
        ("numpy scipy", "not a valid requirement"),
        ("--index-url https://example.org/simple", "set `index-url`"),
        ("--extra-index-url=https://example.org/simple", "set `index-url`"),
        ("-f wheels", "set `index-url`"),
        ("--no-index", "cannot be applied"),
        ("--no-binary six", "cannot be applied"),
        ("six --config-settings a=b", "cannot be applied"),
        ("six==1 --hash=md5:aa", "only sha256"),
        ("-r", "expected one argument"),
        ("-r absent.txt", "there is no file"),
        ("-r 'open", "quotation mark"),
        ("-c https://example.org/limits.txt", "Keep a copy"),
    ],
)
def test_a_line_that_cannot_take_effect_is_refused_by_name(tmp_path, line, cause):
    with pytest.raises(UsageError, match=rf"requirements\.txt has `{re.escape(line)}`.*{cause}"):
        gather_file(tmp_path, line)


def test_a_refusal_shows_no_password(tmp_path):
    with pytest.raises(UsageError, match=r"https://\*\*\*@example"):
        gather_file(tmp_path, "-i https://me:secret@example.org/simple")


@given(
    texts=st.lists(
        st.sampled_from(["six", "a-b[c] >= 1", "x @ https://example.org/x.whl#sha256=0", "y; os_name=='a'"])
    ),
    filler=st.sampled_from(["\n", " # -r other.txt\n", "\r\n\r\n", "\n# six\n  ", " \\\n\n"]),
)
def test_comments_and_blank_lines_lose_no_requirement(tmp_path, texts, filler):
    assert gather_file(tmp_path, filler.join(["", *texts])).requirements == [Line(text) for text in texts]
