import os

import pytest

BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize("content", ["", "a\r\nb\nc", "\ufeffé\n"])
async def test_a_new_file_is_exact(bench, content):
    assert (await bench.call("write", path="new/deep/f", content=content)).startswith("Created new/deep/f")
    assert bench.get("new/deep/f") == content.encode()


@pytest.mark.parametrize(
    ("old", "content", "new"),
    [
        (b"old\n", "a\nb\n", b"a\nb\n"),
        (b"old\r\n", "a\nb\r\n", b"a\r\nb\r\n"),
        (b"x\ny\nz\r\n", "a\nb", b"a\nb"),
        (BOM + b"old\r\n", "a\nb", BOM + b"a\r\nb"),
        (BOM + b"old", "\ufeffa\nb", BOM + b"a\nb"),
    ],
)
async def test_an_existing_file_keeps_its_style(bench, old, content, new):
    bench.put({"f": old})
    assert await bench.call("write", path="f", content=content) == "Replaced f (2 lines)."
    assert bench.get("f") == new


@pytest.mark.parametrize("path", ["locked/f", "a/../locked/f", "private/f", "link/f"])
async def test_the_real_target_is_judged(bench, path):
    bench.put({"a/f": ""})
    (bench.root / "link").symlink_to(bench.outside)
    assert (await bench.error("write", path=path, content="x")).startswith("Denied by policy")
    assert sorted(os.listdir(bench.root)) == ["a", "link"]
    assert not os.listdir(bench.outside)


async def test_only_regular_files_are_written(bench):
    os.mkfifo(bench.root / "fifo")
    assert "not a regular file" in await bench.error("write", path="fifo", content="x")
    assert "folder" in await bench.error("write", path=".", content="x")
    assert "folder" in await bench.error("write", path="new/", content="x")
    assert os.listdir(bench.root) == ["fifo"] and (bench.root / "fifo").is_fifo()


async def test_a_marker_never_replaces_its_secret(bench):
    bench.put({"f": f"key={bench.token}"})
    assert "stands for a secret" in await bench.error("write", path="f", content="key=[REDACTED:TOKEN]\n")
    assert bench.get("f").decode() == f"key={bench.token}"


async def test_a_swapped_link_never_changes_the_protected_file(bench):
    bench.put({"locked/f": "kept", "open/f": "kept"})
    with bench.swapping("open", "locked"):
        await bench.outcomes(400, "(1 line)", "write", path="open/f", content="changed")
    assert os.listdir(bench.root / "locked") == ["f"] and bench.get("locked/f") == b"kept"
