import pytest

TREE = dict.fromkeys([".hidden.py", "a.py", "src/b.py", "src/c.ts", "src/deep/d.py", "src-old/e.tsx"], "")


@pytest.mark.parametrize(
    ("pattern", "path", "found"),
    [
        ("*.py", ".", ".hidden.py a.py src/b.py src/deep/d.py"),
        ("*.py", "src", "src/b.py src/deep/d.py"),
        ("src/*.py", ".", "src/b.py"),
        ("src/*.py", "src", "src/b.py"),
        ("./*.py", "src", "src/b.py"),
        ("src/**/*.py", ".", "src/b.py src/deep/d.py"),
        ("*.{ts,tsx}", ".", "src/c.ts src-old/e.tsx"),
        ("src/**", ".", "src/b.py src/c.ts src/deep/ src/deep/d.py"),
        ("*/", ".", "src/ src/deep/ src-old/"),
        ("[a-b].p?", ".", "a.py src/b.py"),
        ("ROOT/src/*.ts", ".", "src/c.ts"),
        ("*.rs", ".", "No matches."),
    ],
)
async def test_patterns(bench, pattern, path, found):
    bench.put(TREE)
    pattern = pattern.replace("ROOT", str(bench.root))
    assert " ".join(await bench.lines("find", pattern=pattern, path=path)) == found


@pytest.mark.parametrize("pattern", ["", "[a", "a\\", "{1..999}"])
async def test_a_bad_pattern(bench, pattern):
    assert "Bad glob" in await bench.error("find", pattern=pattern)


async def test_ignored_files_are_skipped_unless_asked_for(bench):
    bench.put({".gitignore": "build/\n*.o", ".git/f": "", "build/f.o": "", "src/f.o": "", "src/f": ""})
    assert await bench.call("find", pattern="f*") == "src/f"
    assert await bench.call("find", pattern="f*", path="src") == "src/f"
    assert await bench.call("find", pattern="f*", path="build") == "build/f.o"
    assert await bench.call("find", pattern="f*", path=".git") == ".git/f"


async def test_unreadable_names_never_appear_and_links_are_not_followed(bench):
    bench.put({"private/f": "", "src/.env": "", "src/f": "", "../outside/f": ""})
    for name, target in {"loop": ".", "out": bench.outside, "peek": "private/f"}.items():
        (bench.root / name).symlink_to(target)
    assert await bench.lines("find", pattern="*") == ["loop", "src/", "src/f"]


async def test_an_exception_below_a_denied_folder_is_found(bench):
    bench.put({"data/closed": "", "data/open/f": ""})
    bench.rule("deny", "data", but=("data/open",))
    assert await bench.lines("find", pattern="*") == ["data/open/", "data/open/f"]


async def test_the_written_spelling_is_judged_too(bench):
    bench.put({"real/a.key": "", "real/a.txt": ""})
    (bench.root / "alias").symlink_to("real")
    bench.rule("deny", "**/alias/*.key")
    assert await bench.call("find", pattern="*", path="alias") == "real/a.txt"


async def test_an_approved_folder_is_open_but_for_other_rules(bench):
    bench.put({f"../outside/{name}": "" for name in ("a/f", "denied", "guarded")})
    bench.rule("deny", f"{bench.outside}/denied")
    bench.rule("ask", f"{bench.outside}/guarded")
    assert "Denied by policy" in await bench.error("find", pattern="*", path="../outside")
    bench.approve(bench.outside)
    assert await bench.lines("find", pattern="*", path="../outside") == ["../outside/a/", "../outside/a/f"]


async def test_only_readable_files_count_towards_the_cap(bench):
    bench.put({f"{number:03}.txt": "" for number in range(500)} | {"private/more.txt": ""})
    assert (await bench.lines("find", pattern="*.txt"))[-1] == "499.txt"
    bench.put({"more.txt": ""})
    assert (await bench.lines("find", pattern="*.txt"))[500].startswith("[Only the first 500 are shown.")


async def test_a_swapped_link_never_shows_secret_names(bench):
    bench.put({"private/SECRET": "", "open/public": ""})
    with bench.swapping("open", "private"):
        outcomes = await bench.outcomes(300, "public", "find", pattern="*")
    assert "SECRET" not in outcomes
