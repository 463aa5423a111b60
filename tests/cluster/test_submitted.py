"""A sweep as a job of `ray job submit`, which needs the packages of the `dashboard` extra."""

import os
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from namespace_hosts import PID_NAMESPACE, create_isolated_host

SCRIPT = """
python -m recsweep.cluster.ray_command start --head --num-cpus=1 --dashboard-host=127.0.0.1 &&
ray job submit --address http://127.0.0.1:8265 --working-dir job -- \\
  recsweep tune sweep.yaml --out "$HOME/out"; exit $?
"""


@pytest.mark.skipif("RECSWEEP_TEST_SITE" not in os.environ, reason="`make test-cluster` runs it")
def test_a_submitted_sweep_runs_on_the_cluster_that_it_was_given_to():
    with create_isolated_host() as variables:
        home = Path(variables["HOME"])
        (home / "ray_bootstrap_config.yaml").write_text("provider: {}")  # so Ray asks no cloud
        (home / "job").mkdir()
        (home / "job" / "sweep.yaml").write_text("models: {popularity: null}")
        extra = {"PYTHONPATH": f"{os.environ['RECSWEEP_TEST_SITE']}/dashboard"}
        done = subprocess.run(
            [*PID_NAMESPACE, "bash", "-c", SCRIPT],
            env=variables | extra | {"RAY_AUTH_MODE": "token"},
            cwd=home,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert "Running on the Ray cluster at" in done.stdout, done.stdout + done.stderr
        assert set(pd.read_parquet(home / "out" / "results.parquet")["status"]) == {"ok"}
