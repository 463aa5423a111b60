import os
from pathlib import Path

import pytest
from hypothesis import settings

from recsweep.runtime.garbage import reduce_full_collections

# A developer's own cluster or GPU must not take the tests' work.
os.environ.update(RAY_ADDRESS="local", CUDA_VISIBLE_DEVICES="")

pytest_plugins = ["ray_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
reduce_full_collections()


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: run by `make test-slow`, not `make test`")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker("slow")


@pytest.fixture(scope="session")
def real_data():
    """The directory of public data sets, which are not part of the project."""
    if "RECSWEEP_TEST_DATA" not in os.environ:
        pytest.skip("RECSWEEP_TEST_DATA is not set")
    return Path(os.environ["RECSWEEP_TEST_DATA"])
