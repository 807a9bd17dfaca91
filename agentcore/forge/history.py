"""The repository's commits, in a scratch git folder that has none of the checkout's config or hooks.

It borrows the checkout's objects and fetches what they lack. The token reaches git through its
environment: never in an argument, a URL or a file.
"""

import base64
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from ..errors import InternalError, InvalidInput, PolicyBreached
from ..util.git import Git, GitError, Repository, git_program, neutral_git, read_repository
from ..util.text import one_line
from .protocol import ForgeError

TRAILER = "Agent-Published-As"  # in the message of each commit of ours

_DEPTHS = (50, 1000, 2**31 - 1)  # the last is git's number for all of the history
_NETWORK_SECONDS = 900
_NETWORK_VARIABLES = (
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
    "git_ssl_cainfo",
    "git_ssl_capath",
)


class Remote(Struct, frozen=True):
    url: str
    login: str
    token: str
    environ: Mapping[str, str]

    def __repr__(self) -> str:
        return f"Remote({self.url!r})"

    def variables(self) -> dict[str, str]:
        """Return the environment with which git can reach the remote."""
        settings = {"http.followRedirects": "false"}  # the header would go along
        if self.token:
            login = base64.b64encode(f"{self.login}:{self.token}".encode()).decode()
            settings["http.extraHeader"] = f"Authorization: Basic {login}"
        if certificates := self.environ.get("SSL_CERT_FILE"):
            settings["http.sslCAInfo"] = certificates
        variables = {
            name: value for name, value in self.environ.items() if name.lower() in _NETWORK_VARIABLES
        }
        for index, (key, value) in enumerate(settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return variables | {
            "GIT_CONFIG_COUNT": str(len(settings)),
            "GIT_ALLOW_PROTOCOL": "http:https:file",
            "GIT_TERMINAL_PROMPT": "0",
        }


def find_checkout(folder: str) -> Repository:
    if checkout := Repository.around(os.path.realpath(folder)):
        return checkout
    raise InvalidInput(f"{os.path.abspath(folder)} is not in a git repository. Run this in a checkout.")


def ask_checkout(folder: str, *args: str) -> str | None:
    """Return what a reading command prints, or None if it fails, as outside a repository."""
    try:
        return os.fsdecode(read_repository(folder, *args)).strip()
    except GitError:
        return None


def check_out(workspace: str, commit: str) -> None:
    """Detach the checkout's HEAD at a commit that it has, unless it is there already. No hook runs."""
    checkout = find_checkout(workspace)
    if ask_checkout(workspace, "rev-parse", "HEAD") == commit:
        return
    try:
        git = Git(git_program(checkout.root), checkout.git_dir, GIT_WORK_TREE=checkout.root)
        git("checkout", "--quiet", "--detach", commit, "--")
    except GitError as error:
        raise InvalidInput(f"Cannot check out {commit} in {checkout.root}: {error}") from None


class History:
    def __init__(self, git: Git, remote: Callable[[], Remote], keep_shallow_in: Path | None) -> None:
        self.git, self._remote, self._keep_shallow_in = git, remote, keep_shallow_in
        self._shallow = Path(git.git_dir, "shallow")

    @classmethod
    @contextmanager
    def open(
        cls, checkout: Repository, remote: Callable[[], Remote], *, keep_fetched: bool = False
    ) -> Iterator["History"]:
        """With `keep_fetched`, fetched commits go into the checkout. Otherwise it is only read."""
        shallow = Path(checkout.common_dir, "shallow")
        with tempfile.TemporaryDirectory(prefix="agent-forge-") as folder:
            os.mkdir(empty := f"{folder}/tree")  # so no .gitattributes can hide a file from a diff
            try:
                git = neutral_git(f"{folder}/git", empty, checkout)
                if keep_fetched:
                    git = git.using(GIT_OBJECT_DIRECTORY=f"{checkout.common_dir}/objects")
                history = cls(git, remote, shallow if keep_fetched else None)
                if shallow.exists():
                    shutil.copyfile(shallow, history._shallow)
                if head := ask_checkout(checkout.root, "rev-parse", "--verify", "HEAD"):
                    git("update-ref", "refs/checkout", head)  # tells the remote what need not be sent
                yield history
            except GitError as error:
                raise InternalError(f"git failed in {checkout.root}: {error}") from None

    def has(self, commit: str) -> bool:
        return self.git.succeeds("cat-file", "-e", f"{commit}^{{commit}}")

    def tip(self, branch: str) -> str | None:
        """Return the commit that a branch of the remote is at, or None if there is no such branch."""
        ref = f"refs/heads/{branch}"
        listed = (line.split("\t") for line in self._online("ls-remote", ref).splitlines())
        return next((commit for commit, name in listed if name == ref), None)

    def fetch(self, *commits: str) -> None:
        if missing := [commit for commit in commits if not self.has(commit)]:
            self._fetch(missing, _DEPTHS[0])

    def merge_base(self, one: str, other: str) -> str | None:
        """Find the newest common ancestor. A shallow history is deepened until it can hide no newer one."""
        self.fetch(one, other)
        for depth in _DEPTHS:
            cut_off = self._shallow.read_text().split() if self._shallow.exists() else []
            if not cut_off or set(cut_off).isdisjoint(self.git.lines("rev-list", f"{one}...{other}")):
                break
            self._fetch([one, other], depth)
        try:
            return self.git.lines("merge-base", one, other)[0]
        except GitError:
            return None

    def published_as(self, *revisions: str) -> list[str]:
        """For each of these commits, newest first, how we published it; or "" if it is not ours."""
        trailer = f"--format=%(trailers:key={TRAILER},valueonly,separator=%x2C)"
        return self.git.lines("log", trailer, *revisions, "--")

    def rounds(self, commit: str, limit: int) -> int:
        """Count our own commits at the end of a branch, up to `limit`."""
        self.fetch(commit)
        if self.published_as("-1", commit) != [""] and self._shallow.exists():
            self._fetch([commit], max(limit, _DEPTHS[0]))
        return [*self.published_as("--first-parent", f"-{limit}", commit), ""].index("")

    def push(self, commit: str, branch: str) -> None:
        """Create or fast-forward a branch."""
        try:
            self._online("push", f"{commit}:refs/heads/{branch}")
        except ForgeError as error:
            if "[rejected]" not in error.message:
                raise
            raise PolicyBreached(f"{branch} has moved on, and we never force a push.", code="moved") from None

    def _fetch(self, commits: list[str], depth: int) -> None:
        limit = [f"--depth={depth}"] if self._shallow.exists() else []  # a full clone stays one
        self._online("fetch", *commits, options=["--quiet", "--no-tags", "--no-auto-gc", *limit])
        if limit and self._keep_shallow_in:
            if self._shallow.exists():
                shutil.copyfile(self._shallow, self._keep_shallow_in)
            else:
                self._keep_shallow_in.unlink()

    def _online(self, command: str, *refs: str, options: list[str] | None = None) -> str:
        remote = self._remote()
        git = self.git.using(**remote.variables())
        try:
            return os.fsdecode(
                git(command, *options or (), "--", remote.url, *refs, timeout=_NETWORK_SECONDS)
            )
        except GitError as error:
            raise ForgeError(f"git {command} {remote.url} failed: {one_line(str(error), 600)}") from None
