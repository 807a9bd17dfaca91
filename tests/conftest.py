import os

import pytest
from hypothesis import settings

from tests.support.project import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def cleared_environment(monkeypatch, tmp_path_factory):
    """No test sees this machine's keys, settings or home."""
    for name in list(os.environ):
        if name not in ("PATH", "PYTEST_CURRENT_TEST"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.getbasetemp() / "no-home"))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
