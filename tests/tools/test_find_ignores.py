import os
import subprocess

import pytest

from agentcore.workspace.ignore import Ignores

NAMES = ["a.log", "keep.log", "b.py", "#x", "!x", "x ", "a1", "a]", "{a,b}"]
FOLDERS = ["", "build/", "src/", "src/build/", "src/a/b/"]
PATHS = [folder + name for folder in FOLDERS for name in NAMES]


def git(bench, *arguments):
    environ = {"PATH": os.environ["PATH"], "HOME": str(bench.home), "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org", *arguments]
    return subprocess.run(command, cwd=bench.root, env=environ, capture_output=True, text=True, check=True)


@pytest.mark.parametrize(
    "files",
    [
        {".gitignore": "*.log\n!keep.log\n"},
        {".gitignore": "!keep.log\n*.log\n"},
        {".gitignore": "build/\n!build/keep.log\nb.py/\n"},
        {".gitignore": "/build\nsrc/*.py\n"},
        {".gitignore": "build/**\n!build/keep.log\n"},
        {".gitignore": "*\n!*/\n!*.py\n"},
        {".gitignore": "src/**/b.py\n**/a/**/*.log\n"},
        {".gitignore": "#x\n\\!x\nx\\ \nb.py  \n{a,b}\n"},
        {".gitignore": "\\#x\na[[:digit:]]\n[!a-j]*.log\n[broken\nb.py\\\n/\n"},
        {".gitignore": "a[]]\n?.p[z-a]\n[^x]x\n"},
        {".gitignore": "\ufeff*.log\r\nbuild/\r\n"},
        {".gitignore": "*.log\nbuild\n", "src/.gitignore": "!keep.log\n!/build\n/b.py\n"},
        {".git/info/exclude": "*.log\n/src/a\n", ".gitignore": "!keep.log\n"},
    ],
)
def test_it_agrees_with_git(bench, files):
    git(bench, "init")
    bench.put(dict.fromkeys(PATHS, "") | files)
    kept = git(bench, "ls-files", "-z", "--others", "--exclude-standard").stdout.split("\0")
    for folder in ("", "src/"):
        ignores = Ignores(str(bench.root / folder))
        if folder and Ignores(str(bench.root)).ignored("src", is_dir=True):
            continue
        below = [path for path in PATHS if path.startswith(folder)]
        assert {p for p in below if not ignores.ignored(p.removeprefix(folder))} == set(below) & set(kept)


def test_a_worktree_takes_the_excludes_of_its_repository(bench):
    git(bench, "init")
    git(bench, "commit", "--allow-empty", "-m", "First")
    git(bench, "worktree", "add", str(bench.outside))
    bench.put({".git/info/exclude": "*.log"})
    assert Ignores(str(bench.outside)).ignored("a.log")


def test_rules_stop_at_a_repository(bench):
    bench.put({"../.gitignore": "*.py", ".git/HEAD": "", ".gitignore": "*.log", "inner/.git/HEAD": ""})
    ignores = Ignores(str(bench.root))
    assert [ignores.ignored(path) for path in ("a.py", "a.log", "inner/a.log")] == [False, True, False]


def test_an_ignored_root_keeps_only_its_own_rules(bench):
    bench.put({".git/HEAD": "", ".gitignore": "*", "project/.gitignore": "*.log"})
    ignores = Ignores(str(bench.root / "project"))
    assert [ignores.ignored(path) for path in ("a.py", "a.log")] == [False, True]


def test_only_a_regular_file_gives_rules(bench):
    bench.put({"rules": "*", "linked/f": "", "piped/f": ""})
    (bench.root / "linked/.gitignore").symlink_to("../rules")
    os.mkfifo(bench.root / "piped/.gitignore")
    ignores = Ignores(str(bench.root))
    assert not ignores.ignored("linked/f") and not ignores.ignored("piped/f")


def test_no_pattern_backtracks_without_end(bench):
    bench.put({".gitignore": "*a" * 40 + "*b\n" + "**/a/" * 40 + "b\n"})
    ignores = Ignores(str(bench.root))
    assert not ignores.ignored("a/" * 100 + "a" * 200)
    assert ignores.ignored("a" * 200 + "b") and ignores.ignored("a/" * 100 + "b")
