"""No link and no other name leads from a sandbox to what it should not see."""

import shlex
import tempfile

import pytest

from agentcore.sandbox.sandbox import BACKENDS
from tests.sandbox.stage import Stage


@pytest.mark.parametrize("top", ["/tmp", "/var/tmp"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_the_original_of_a_copy_and_the_rest_of_a_linked_folder_are_out_of_reach(backend, top):
    with tempfile.TemporaryDirectory(dir=top) as root:
        stage = Stage(root, backend)
        file = stage.write("file", "<original>\n")
        (stage / "link").symlink_to(file)
        for name in ("bin/tool", "credentials"):
            stage.outside(f"cargo/{name}", f"<{name}>\n")
        (stage.home / ".cargo").symlink_to(stage.root / "cargo")
        (stage.home / ".pyenv").symlink_to(stage.workspace)
        ways = shlex.join(map(str, [file, "link", stage.home / ".pyenv/file"]))
        commands = {
            "change the copy": "echo '<copy>' > file",
            "read": f"cat {ways} {root}/cargo/credentials ~/.cargo/credentials ~/.cargo/bin/tool",
            "write": f"echo changed | tee -a {ways} {shlex.quote(str(stage / 'made'))}",
        }
        said = stage.commands(commands, "--isolate").said["read"]
        assert "<original>" not in said and "<credentials>" not in said and "<bin/tool>" in said
        assert ("<copy>" in said) == (backend == "bwrap")
        assert file.read_text() == "<original>\n" and not (stage / "made").exists()
