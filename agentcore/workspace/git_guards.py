"""The files outside `.git` that a later pipeline step's git would run or obey."""

import os
import re

from msgspec import structs

from ..git import Repository
from ..policy import globs
from ..policy.places import Places
from ..policy.policy import Policy
from ..policy.rules import Rule
from ..programs import is_within

_FILES_NAMED = r"(?im)^\s*(?:hookspath|path)\s*=\s*\"?([^\"\n;#]+)"


def git_guards(policy: Policy, places: Places) -> list[Rule]:
    """Widens the rule on hooks to all that git runs or obeys: links' targets, `hooksPath`, includes."""
    rules = (rule for layer in policy.layers for rule in layer.rules)
    hooks = next((rule for rule in rules if rule.id == "git-hooks" and rule.decision == "deny"), None)
    if hooks is None or (repository := Repository.around(places.workspace)) is None:
        return []
    named = [os.path.expanduser(name.strip()) for name in re.findall(_FILES_NAMED, repository.config())]
    paths = [os.path.join(base, name) for name in named for base in (repository.root, repository.common_dir)]
    paths += [f"{repository.common_dir}/{name}" for name in ("hooks", "config")]
    paths += [
        entry.path
        for path in paths
        if os.path.isdir(path)
        for entry in os.scandir(path)
        if entry.is_symlink()
    ]
    obeyed = sorted({spelling(path) for path in paths for spelling in (os.path.normpath, os.path.realpath)})
    patterns = tuple(globs.escape(path) for path in obeyed if not is_within(places.workspace, path))
    return [structs.replace(hooks, patterns=patterns)]
