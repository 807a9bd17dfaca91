import pytest

from agentcore.sandbox.sandbox import BACKENDS
from tests.sandbox.stage import Stage

EVERY = [(backend, user) for backend in BACKENDS for user in ("root", "user")]


@pytest.fixture(scope="module", params=EVERY, ids="-".join)
def new_stage(request, tmp_path_factory):
    """Makes stages for each backend and user. Module-wide, so that many tests can share one run."""
    return lambda: Stage(tmp_path_factory.mktemp("stage"), *request.param)


@pytest.fixture
def stage(new_stage):
    """A project for each backend and user."""
    return new_stage()


@pytest.fixture(params=BACKENDS)
def backend_stage(request, tmp_path_factory):
    """A project for each backend, where one user is enough."""
    return Stage(tmp_path_factory.mktemp("stage"), request.param)
