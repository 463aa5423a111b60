"""Which Pythons are accepted, by the package, by `make` and among a cluster's nodes."""

import subprocess
import sys
import tomllib
from importlib.metadata import metadata
from pathlib import Path

import pytest
from namespace_hosts import find_other_python
from packaging.specifiers import SpecifierSet
from ray._private.utils import check_version_info, compute_version_info

from recsweep.runtime.private import make_node_variables

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
VERSION = (ROOT / ".python-version").read_text().strip()


@pytest.mark.parametrize("library", ["ray", "numba", "torch"])
def test_every_python_that_is_promised_is_one_that_the_library_supports(library):
    promised = list(SpecifierSet(PROJECT["requires-python"]).filter(f"3.{n}" for n in range(30)))
    supported = {line.rpartition(" :: ")[2] for line in metadata(library).get_all("Classifier")}
    assert promised == [VERSION] and VERSION in supported


@pytest.mark.slow
def test_an_environment_of_another_python_is_rebuilt_and_a_current_one_is_kept(tmp_path):
    venv = tmp_path / "venv"
    subprocess.run([find_other_python(), "-m", "venv", "--without-pip", venv], check=True)
    command = [ROOT / "platform/make_venv.sh", venv, "xxhash"]
    for is_current in (False, True):
        (venv / "marker").touch()
        subprocess.run(command, check=True)
        assert (venv / "marker").exists() == is_current
    script = "import platform, xxhash; print(platform.python_version(), xxhash.VERSION)"
    python, xxhash = subprocess.check_output([venv / "bin/python", "-c", script], text=True).split()
    assert python.startswith(f"{VERSION}.")
    assert f"xxhash=={xxhash}\n" in (ROOT / "constraints.txt").read_text()


def test_nodes_may_differ_in_pythons_patch_version_only(monkeypatch):
    def join(python):
        cluster = {"ray_version": compute_version_info()[0], "python_version": python}
        check_version_info(cluster, "a worker")

    other_patch = f"3.{sys.version_info.minor}.99"
    with pytest.raises(RuntimeError, match="mismatch"):
        join(other_patch)
    for name, value in make_node_variables().items():
        monkeypatch.setenv(name, value)
    join(other_patch)
    with pytest.raises(RuntimeError, match="mismatch"):
        join("3.99.0")
