"""Paths on a cluster's nodes. The cluster files and install.sh agree with these."""

from pathlib import Path

HOME = Path("~/.recsweep")
PYTHON = HOME / "venv" / "bin" / "python"
CHECKOUT = HOME / "checkout"
CODE = HOME / "code"
JOBS = HOME / "jobs"
BOOTSTRAP_CONFIG = Path("~/ray_bootstrap_config.yaml")
"""The head's copy of the cluster's file, which `ray up` leaves there."""
JOB_FILE = "cluster-job.json"
"""Exists in the client's sweep directory for as long as a head holds any of its work."""
