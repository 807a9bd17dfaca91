"""What a link or shim on PATH opens."""

import time

import pytest

from agentcore import Policy
from agentcore.policy.engine import Engine
from agentcore.policy.places import Places
from agentcore.policy.rules import Effect

PACKAGES = {
    "npm/node_modules/tool/bin/cli.js": "npm/node_modules/dependency/index.js",
    "sdk/bin/cc": "sdk/lib/cc.so",
}
NEIGHBOURS = ("npm/.npmrc-of-mine", "diary")


def link(project, path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def shim(project, path, target):
    project.write(path, f'#!/bin/sh\n# see {project.home}/diary\nexec env "{target}" "$@"\n', 0o755)


def readable(project, folder):
    for name in (*PACKAGES, *PACKAGES.values(), *NEIGHBOURS):
        project.write(project.home / name, mode=0o755)
    engine = Engine(Policy.load("base"), Places.find(project.workspace, project.env | {"PATH": str(folder)}))
    names = (*PACKAGES.values(), *NEIGHBOURS)
    return [name for name in names if engine.judge(Effect("read", f"~/{name}")).allowed]


@pytest.mark.parametrize("make", [link, shim])
@pytest.mark.parametrize("program", PACKAGES)
def test_it_brings_its_package_unless_the_workspace_chooses_it(project, make, program):
    make(project, project.home / "bin/tool", project.home / program)
    assert readable(project, project.home / "bin") == [PACKAGES[program]]

    make(project, project / "bin/tool", project.home / program)
    assert readable(project, project / "bin") == []

    link(project, project / "hop", project.home / program)
    make(project, project.home / "other/tool", project / "hop")
    assert readable(project, project.home / "other") == []


def test_a_bin_folder_of_npms_brings_its_node_modules(project):
    project.write(project.home / "npm/node_modules/.bin/tool")
    assert readable(project, project.home / "npm/node_modules/.bin") == [
        "npm/node_modules/dependency/index.js"
    ]


def test_a_link_that_is_added_later_is_found_by_the_next_run(project):
    links, program = project.root / "links", project.write(project.root / "opt/tool/tool", mode=0o755)
    links.mkdir()
    environ = project.env | {"PATH": str(links)}
    assert str(program) not in Places.find(project.workspace, environ).toolchains

    time.sleep(0.02)  # before Linux 6.13, time stamps advance in ticks
    (links / "tool").symlink_to(program)
    assert str(program) in Places.find(project.workspace, environ).toolchains
