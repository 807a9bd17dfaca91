import os


async def test_entries_are_sorted_and_marked(bench):
    bench.put({"b": "", "a/f": "", ".env": "", ".gitignore": "b", "private/f": ""})
    (bench.root / "in").symlink_to("a")
    (bench.root / "out").symlink_to(bench.outside)
    os.mkfifo(bench.root / "pipe")
    assert await bench.lines("ls") == [
        ".env (denied)",
        ".gitignore",
        "a/",
        "b",
        "in (link)",
        "out (denied)",
        "pipe (special)",
        "private/ (denied)",
    ]


async def test_paths_can_be_passed_on_as_they_are(bench):
    bench.put({"a/f": "", "../outside/f": ""})
    bench.rule("allow", str(bench.outside))
    assert await bench.call("ls", path=f"{bench.root}/a/") == "a/f"
    assert await bench.call("ls", path="../outside") == "../outside/f"


async def test_odd_names_are_valid_unicode_on_one_line(bench):
    bench.put({os.fsdecode(b"caf\xe9"): "", "two\nlines": ""})
    assert await bench.lines("ls") == ["caf\ufffd", "two\\nlines"]


async def test_a_large_folder_is_cut(bench):
    bench.put({f"{number:03}": "" for number in range(501)})
    *names, note = await bench.lines("ls")
    assert names == [f"{number:03}" for number in range(500)]
    assert "501 names: use find" in note


async def test_what_cannot_be_listed(bench):
    assert await bench.call("ls") == "[The folder is empty.]"
    bench.put({"f": "", "private/f": ""})
    os.mkfifo(bench.root / "pipe")
    assert await bench.error("ls", path="f") == "f: Not a directory."
    assert await bench.error("ls", path="pipe") == "pipe: Not a directory."
    assert "No such file" in await bench.error("ls", path="gone")
    assert "Denied by policy" in await bench.error("ls", path="private")


async def test_a_swapped_link_never_shows_secret_names(bench):
    bench.put({"private/SECRET": "", "open/public": ""})
    with bench.swapping("open", "private"):
        outcomes = await bench.outcomes(300, "public", "ls", path="open")
    assert "SECRET" not in outcomes
