"""Environment variables: those that configure Ray, and temporary overrides."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

RAY_SETTINGS = {
    # Use loopback unless a node is given its address, and never probe a DNS server to find one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",  # or Ray would report that reporting is off
    # Ray would refuse a node with Python 3.12.4 in a cluster of 3.12.3, whose bytecode is the same.
    "RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL": "minor",
    "RAY_worker_niceness": "0",  # at Ray's 15, one other busy process starves the trials
    # Our actors have a runtime environment, so they can't use workers started ahead of them.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
}
"""For every Ray that recsweep starts, on this machine or on a cluster."""


@contextmanager
def override_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set `variables` for the block, and then restore the whole environment."""
    before = dict(os.environ)
    try:
        os.environ.update(variables)
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before.items() - os.environ.items())
