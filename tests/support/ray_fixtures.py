"""One Ray for the whole test session: starting it takes longer than most tests."""

import pytest

from recsweep.runtime.local import local_ray


@pytest.fixture(scope="session")
def ray_running():
    # More logical CPUs than most machines have, so that trials with rollout actors fit anywhere.
    with local_ray(cpus=4):
        yield
