import os
import subprocess
import tempfile
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st

from torchmatrix._project.listing import Listing

FOLDERS = ["", "a/", "a/a/", "a/b/", "b/", "b/x.pt/"]
FILES = ["x.pt", "c", "a/x.pt", "a/c", "a/a/x.pt", "a/a/b", "a/b/c", "a/b/x.pt", "b/a", "b/x.pt/c"]
PATTERNS = st.builds(
    lambda start, steps, end: start + "/".join(steps) + end,
    st.sampled_from(["", "", "!", "!", "/", "!/", "#"]),
    st.lists(st.sampled_from(["a", "b", "c", "x.pt", "*.pt", "*", "**", "?", "[ab]", "[!a]"]), min_size=1, max_size=3),
    st.sampled_from(["", "", "/", "  "]),
)


@given(st.dictionaries(st.sampled_from(FOLDERS), st.lists(PATTERNS, max_size=5), min_size=1))
@example({"": ["*.pt"], "a/": ["!x.pt"]})
@example({"": ["*.pt", "!a"]})
@example({"": ["*", "!*/", "!*.pt"]})
@example({"": ["a/**", "!a/b", "!c"]})
@example({"": ["a/"], "a/": ["!c"]})
@example({"": ["[z-a]", "[a", "!", "/", "c"]})
def test_outside_git_the_rules_give_what_git_gives(rules):
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for file in FILES:
            (root / file).parent.mkdir(parents=True, exist_ok=True)
            (root / file).touch()
        for folder, patterns in rules.items():
            (root / folder / ".gitignore").write_text("\n".join(patterns))
        listing = Listing(root)
        listing.add_project()

        subprocess.run(["git", "init", "--quiet", "--template="], cwd=root, check=True)
        command = ["git", "-c", f"core.excludesFile={os.devnull}", "ls-files", "--others", "--exclude-standard"]
        listed_by_git = subprocess.check_output(command, cwd=root, text=True).split()
        assert sorted(map(listing.name_of, listing.files)) == sorted(listed_by_git)
