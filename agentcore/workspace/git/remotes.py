"""Asking remotes which commits are theirs. A remote-tracking ref proves nothing: a command can set it."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from ...policy.engine import Engine
from ...policy.rules import Effect
from ...util.git import Git, GitError
from ...util.lazy_regex import lazy_regex

_SECONDS = 20
_NETWORK_SETTINGS = lazy_regex(r"(?i)(?:https?|all|no)_proxy|SSL_CERT_(?:FILE|DIR)|GIT_SSL_CA(?:INFO|PATH)")


def advertised_tips(git: Git, urls: Iterable[str], environ: Mapping[str, str]) -> set[str]:
    """Return the tips of these remotes. One that does not answer has none."""
    settings = {name: value for name, value in environ.items() if _NETWORK_SETTINGS.fullmatch(name)}
    online = git.using(**settings, GIT_ALLOW_PROTOCOL="file:http:https", GIT_TERMINAL_PROMPT="0")
    tips: set[str] = set()
    for url in urls:
        with suppress(GitError):
            listing = os.fsdecode(online("ls-remote", "--", url, timeout=_SECONDS))
            tips.update(re.findall(r"(?m)^[0-9a-f]{40,64}", listing))
    return tips


def trusted_urls(config: Mapping[str, str], fetch_head: bytes, engine: Engine, tree: str) -> Iterator[str]:
    """Yield the places that the run could fetch from, but not add to.

    Those are the user's remotes on hosts that the policy allows, and folders that the run may only read.
    """
    remotes = [url for key, url in config.items() if re.fullmatch(r"remote\..+\.url", key)]
    fetched = re.findall(r"(?m)(?: of |\t\t)(/.+|\.\.?/.+|file://.+)$", os.fsdecode(fetch_head))
    for url in dict.fromkeys([*remotes, *fetched]):
        if url.startswith(("http://", "https://")):
            with suppress(ValueError):
                parts = urlsplit(url)
                port = parts.port or (443 if parts.scheme == "https" else 80)
                if engine.judge(Effect("net", f"{parts.hostname}:{port}")).allowed:
                    yield url
        elif ":" not in (path := url.removeprefix("file://")):
            path = os.path.realpath(os.path.join(tree, path))
            spellings = (path, f"{path}.git", f"{path}/.git/HEAD", f"{path}/HEAD")  # git tries each
            is_readable = any(engine.judge(Effect("read", each)).allowed for each in spellings)
            if is_readable and not any(engine.judge(Effect("write", each)).allowed for each in spellings):
                yield path
