"""Telling the model and the operator of files that the check did not have, since no patch holds them."""

import os
from collections.abc import Collection, Sequence

from msgspec import Struct

from ...util.text import some_names

_INSTALLED = frozenset({"node_modules", "site-packages", "vendor", "Pods", "bower_components", ".yarn"})


class MissingFiles(Struct, frozen=True):
    """The ignored files and empty folders that the model made or changed."""

    names: list[str]  # the likeliest cause of the failure comes first
    are_installed: bool  # some lie among the dependencies

    @classmethod
    def of(cls, paths: Sequence[str], written: Collection[str], output: str) -> "MissingFiles":
        """`written` are those that a file tool wrote, and `output` is the failed check's."""

        def rank(path: str) -> tuple[bool, bool, int]:
            stem = os.path.basename(path.rstrip("/")).partition(".")[0]
            return path not in written, not (stem and stem in output), path.count("/")

        are_installed = any(not _INSTALLED.isdisjoint(path.split("/")) for path in paths)
        return cls(sorted(paths, key=rank), are_installed)

    def for_model(self) -> str:
        return (
            f"The check runs on the starting tree plus your patch. {self._lacking()} Make the fix in files "
            "that git does not ignore. If a new source file is ignored by mistake, mend .gitignore or use "
            "`git add -f`."
        )

    def for_operator(self, *, has_setup: bool) -> str:
        if has_setup:
            advice = "The setup ran on the patch, and did not make up for them."
        elif self.are_installed:
            advice = (
                "If the task changes the dependencies, --setup would help: it installs them from the patch."
            )
        else:
            advice = "--setup would not help, unless a command makes them from the sources."
        return f"{self._lacking()} {advice}"

    def _lacking(self) -> str:
        return (
            "A patch cannot hold ignored files or empty folders, so the check did not see the changes to "
            f"{some_names(self.names)}."
        )
