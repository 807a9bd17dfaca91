"""Large workspaces."""

NEEDLE = "needle_in_the_last_file"

_FAN_OUT = 50
_FUNCTION = "def handler_{file}_{index}(request):\n    return request.reply(status={index})\n\n\n"


def make_tree(project, files, *, committed):
    """Fills the workspace with source files of about 1 kB. Gives the path of the one that holds `NEEDLE`."""
    for file in range(files):
        folder = file // _FAN_OUT
        name = f"package{folder // _FAN_OUT}/part{folder % _FAN_OUT}/module{file}.py"
        source = "".join(_FUNCTION.format(file=file, index=index) for index in range(14))
        project.write(name, source + (f"{NEEDLE} = True\n" if file == files - 1 else ""))
    if committed:
        project.git("init", "-q", "-b", "main")
        # Straight into one pack, as in a clone. Loose objects would set off a `git gc` in the background.
        project.git("-c", "core.bigFileThreshold=1", "add", "-A")
        project.git("commit", "-q", "-m", "Add the tree")
    return name
