"""Proof that a backend confines. A clean exit would prove nothing."""

import os
import select
import socket
from contextlib import suppress


class Probe:
    """A file and a port of ours, outside the sandbox, that the launcher tries to reach."""

    def __init__(self, folder: str) -> None:
        self._path = f"{folder}/escaped"
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.targets = (self._path, self._listener.getsockname()[1])

    def escape(self) -> str | None:
        if os.path.exists(self._path):
            return "a file outside was written"
        waiting = select.poll()
        waiting.register(self._listener, select.POLLIN)
        return "a port of the host was reached" if waiting.poll(0) else None

    def close(self) -> None:
        self._listener.close()
        with suppress(FileNotFoundError):
            os.unlink(self._path)
