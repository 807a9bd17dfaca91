"""Runs a command as an ordinary user who exists only in this mount namespace.

    unshare --mount python as_user.py UID PASSWD NEEDED_FOLDER... -- COMMAND...

A closed folder on the way to a needed one, such as root's home, is covered by one that holds only that.
"""

import ctypes
import os
import sys

BIND = 0x1000 | 0x4000
libc = ctypes.CDLL(None, use_errno=True)


def mount(source, target, kind="", flags=0, options=""):
    source, target, kind, options = map(os.fsencode, (source, target, kind, options))
    if libc.mount(source, target, kind, ctypes.c_ulong(flags), options):
        raise OSError(ctypes.get_errno(), "cannot mount", target)


def open_the_way(folders):
    opened = {folder: os.open(folder, os.O_PATH) for folder in sorted(folders)}
    for folder, descriptor in opened.items():
        names = folder.split("/")
        for parent in ("/".join(names[:depth]) for depth in range(2, len(names))):
            if os.path.exists(parent) and not os.stat(parent).st_mode & 0o001:
                mount("tmpfs", parent, "tmpfs", options="mode=755")
        if not os.path.exists(folder):
            os.makedirs(folder)
            mount(f"/proc/self/fd/{descriptor}", folder, flags=BIND)


if __name__ == "__main__":
    split = sys.argv.index("--")
    (uid, passwd, *needed), command = sys.argv[1:split], sys.argv[split + 1 :]
    os.umask(0o022)
    mount(passwd, "/etc/passwd", flags=BIND)
    open_the_way(needed)
    os.setgroups([])
    os.setgid(int(uid))
    os.setuid(int(uid))
    os.execv(command[0], command)
