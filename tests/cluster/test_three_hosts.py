"""The real `ray up` and `python -m platform.tune`, on three hosts. The tests run in order."""

import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
import yaml
from namespace_hosts import ADDRESSES, CHECKOUT, UNROUTABLE_ADDRESS, Host, prepare_site, wait_until
from revision_tasks import KEEP_OR_DELETE

from recsweep.cluster.attached import list_autoscaled_nodes
from recsweep.sweep.storage.directory import open_sweep

pytestmark = pytest.mark.skipif(
    "RECSWEEP_TEST_SITE" not in os.environ, reason="`make test-cluster` runs it"
)

RAY = ".venv/bin/python -m ray.scripts.scripts"
TUNE = ".venv/bin/python -m platform.tune"
# Each host's /tmp is its own, so a mark there shows what ran on it.
MARKS = """
import os
from pathlib import Path

def mark(name):
    Path("/tmp", f"mark-{name}-{os.getpid()}").write_text(str(os.nice(0)))
"""
REWARD = """
from marks import mark
from recsweep.envs.history_revision import ranking

def reward(revision):
    mark("{name}")
    return ranking(revision) - {cost} * revision.histories.mean(revision.keep.float())
"""
# Dropping each history's three newest items earns most, and dropping blindly earns less than 0.
LESSON = """
from marks import mark

def reward(revision):
    mark("rollouts")
    histories = revision.histories
    age = histories.ages
    return histories.mean((revision.keep == (age >= 3)).float())
"""
TURNS = """
from marks import mark

def reward(turn):
    mark("episodes")
    return turn.responses[:, -1]
"""
SLOW_MODEL = """
import time
from pathlib import Path

from marks import mark
from recsweep.algos.baselines.popularity import Popularity

class Slow(Popularity):
    seeded = True

    def fit(self, train, context):
        mark(f"seed{context.seed}")
        while context.seed >= 4 and not Path("/tmp/go-on").exists():
            time.sleep(0.2)
        super().fit(train, context)

    def state(self):
        return {}
"""
VALIDATE = """
import json, yaml
from ray.autoscaler._private.util import prepare_config, validate_config

config = prepare_config(yaml.safe_load(open("cluster-aws.yaml")))
validate_config(config)
print(json.dumps(config))
"""
REVISER = {"model": "chrl", "settings": {"epochs": 2, "agent_epochs": 3, "joint_epochs": 1}}
CONFIGS = {
    "ablation": {
        "seeds": 4,
        "protocol": {"ranking": "sampled"},
        "models": {
            "own": REVISER
            | {"settings": REVISER["settings"] | {"reward": "rewards:reward"}}
            | {"variants": {"no-categories": {"categories": None}}}
        },
    },
    "rollouts": {
        "seeds": 1,
        "models": {
            "chrl": {"settings": KEEP_OR_DELETE | {"env_runners": 3, "reward": "lesson:reward"}}
        },
    },
    "episodes": {
        "seeds": 1,
        "protocol": {"split": "interactive", "quit": "boredom", "turn_reward": "turns:reward"},
        "models": {"hierarchical": {"settings": {"env_runners": 3, "epochs": 3}}},
    },
    "slow": {"seeds": 10, "protocol": {"ranking": "sampled"}, "models": {"slow:Slow": None}},
}


class Site:
    def __init__(self, directory):
        prepare_site(directory)
        self.hosts = [Host(name, directory) for name in ADDRESSES]
        self.laptop, self.head, self.worker = self.hosts
        self.project = project = self.laptop.home / "project"
        text = (CHECKOUT / "cluster.yaml").read_text()
        project.mkdir()
        for name in yaml.safe_load(text)["file_mounts"].values():
            if (CHECKOUT / name).is_dir():
                ignore = shutil.ignore_patterns("__pycache__")
                shutil.copytree(CHECKOUT / name, project / name, symlinks=True, ignore=ignore)
            else:
                shutil.copy(CHECKOUT / name, project)
        blanks = {"HEAD_ADDRESS": self.head.address, "WORKER_ADDRESS": self.worker.address}
        for blank, value in (blanks | {"SSH_USER": "root"}).items():
            text = text.replace(blank, value)
        (project / "cluster.yaml").write_text(text)
        shutil.copy(directory / "user_key", self.laptop.home / ".ssh" / "recsweep")
        (project / "marks.py").write_text(MARKS)
        (project / "slow.py").write_text(SLOW_MODEL)
        for name, config in CONFIGS.items():
            (project / f"{name}.yaml").write_text(json.dumps(config))
        self.run("platform/make_venv.sh .venv --editable .")
        # The environment that an earlier release left on this node has another Python.
        self.worker.run("python3 -m venv --without-pip .recsweep/venv && touch .recsweep/venv/made")

    def run(self, command, status=0):
        return self.laptop.run(f"cd project; {command}", status)

    def start(self, command):
        with (self.laptop.tmp / "output").open("w") as output:
            return self.laptop.start(f"cd project; exec env --default-signal {command}", output)

    @property
    def output(self):
        return (self.laptop.tmp / "output").read_text()

    def write_reward(self, name, cost):
        (self.project / "rewards.py").write_text(REWARD.format(name=name, cost=cost))

    def count_marks(self, name):
        return {host.name: len(list(host.tmp.glob(f"mark-{name}-*"))) for host in self.hosts}

    def read_results(self, directory):
        return pd.read_parquet(self.project / directory / "results.parquet")

    def count_saved(self, directory):
        if not (self.project / directory / "cluster-job.json").exists():
            return 0
        with closing(
            sqlite3.connect(self.project / directory / "trials.sqlite", timeout=60)
        ) as database:
            return database.execute("SELECT count(*) FROM runs").fetchone()[0]

    def list_jobs(self):
        return list((self.head.home / ".recsweep" / "jobs").glob("*"))

    def clear_marks(self):
        for host in self.hosts:
            for mark in [*host.tmp.glob("mark-*"), *host.tmp.glob("go-on")]:
                mark.unlink()


@pytest.fixture(scope="module")
def site():
    site = Site(Path(os.environ["RECSWEEP_TEST_SITE"]))
    yield site
    for host in site.hosts:
        host.kill()


def test_with_no_cluster_a_sweep_runs_on_the_laptop(site):
    site.write_reward("first", 0)
    assert "cluster" not in site.run(f"{TUNE} ablation.yaml --out local")
    assert site.count_marks("first")["laptop"]
    site.clear_marks()


def test_ray_up_installs_the_checkout_and_joins_both_nodes(site):
    site.run(f"{RAY} up --yes cluster.yaml")
    [log] = site.head.tmp.glob("ray/session_2*/logs/monitor.log")
    address = site.worker.tmp / "ray" / "ray_current_cluster"
    wait_until(lambda: address.exists() or "update-failed" in log.read_text())
    assert "2 nodes" in site.run(f"{TUNE} slow.yaml --dry-run"), log.read_text()
    for node in (site.head, site.worker):
        where = node.run(".recsweep/venv/bin/python -c 'import recsweep; print(recsweep.__file__)'")
        assert where.startswith("/mnt/home/.recsweep/checkout/")
        assert not list(node.home.rglob("marks.py"))
        assert "3.14" not in node.run("python3 --version")
        assert "3.14" in node.run(".recsweep/venv/bin/python --version")
    assert site.worker.count_unroutable() == site.head.count_unroutable() == 0
    assert "0.0.0.0:8265" not in site.head.run("ss -ltn")


def test_an_ablation_runs_on_both_nodes_and_equals_the_local_run(site):
    output = site.run(f"{TUNE} ablation.yaml --out remote")
    assert f"Running on the cluster recsweep ({site.head.address}): 2 nodes" in output
    marks = site.count_marks("first")
    assert marks["head"] and marks["worker"] and not marks["laptop"]
    for node in (site.head, site.worker):
        assert {int(mark.read_text()) for mark in node.tmp.glob("mark-*")} == {os.nice(0)}
    assert site.read_results("remote")["status"].eq("ok").all()
    pd.testing.assert_frame_equal(
        site.read_results("remote"), site.read_results("local"), check_exact=True
    )
    assert "no-categories" in (site.project / "remote" / "report.html").read_text()
    assert not site.list_jobs()


def test_edits_to_a_reward_and_to_recsweep_reach_both_nodes(site):
    site.write_reward("edited", 5)
    with (site.project / "algos" / "chrl" / "environment.py").open("a") as source:
        source.write("\nopen('/tmp/mark-checkout-0', 'w').close()\n")
    site.run(f"{TUNE} ablation.yaml --out edited")
    for name in ("edited", "checkout"):
        assert site.count_marks(name)["head"] and site.count_marks(name)["worker"]
    assert not site.read_results("edited")["value"].equals(site.read_results("remote")["value"])


def test_a_run_with_rollout_actors_on_both_nodes_learns(site):
    (site.project / "lesson.py").write_text(LESSON)
    site.run(f"{TUNE} rollouts.yaml --out rollouts")
    marks = site.count_marks("rollouts")
    # The learner's process is one of the four, and no node has room for more than two.
    assert marks["head"] + marks["worker"] == 4 and min(marks["head"], marks["worker"]) == 2
    [trial] = open_sweep(site.project / "rollouts").trials
    rewards = [reward for _, reward in trial.run.curves["agent's reward"]]
    print("rewards by epoch:", [round(reward, 4) for reward in rewards])
    assert rewards[0] < 0 and rewards[-1] > 0.05


def test_the_hierarchical_agent_plays_on_both_nodes_and_learns_to_keep_users(site):
    (site.project / "turns.py").write_text(TURNS)
    site.run(f"{TUNE} episodes.yaml --out episodes")
    assert site.count_marks("episodes") == {"laptop": 0, "head": 2, "worker": 2}
    [trial] = open_sweep(site.project / "episodes").trials
    assert trial.run.metrics["length"] > 35


def test_a_client_without_the_token_is_refused(site):
    sweep = f"RAY_ADDRESS={site.head.address}:6379 .recsweep/bin/recsweep tune --dry-run"
    assert "2 nodes" in site.worker.run(sweep)
    assert "refused this machine's token" in site.worker.run(f"RAY_AUTH_TOKEN=other {sweep}", 2)
    client = f"import ray; ray._raylet.GcsClient('{site.head.address}:6379').get_all_node_info()"
    site.run(f'.venv/bin/python -c "{client}"')
    tokenless = f'HOME=/tmp RAY_AUTH_MODE=disabled .venv/bin/python -c "{client}"'
    assert "Authentication" in site.run(tokenless, 1)


def test_it_runs_on_the_head_and_with_ray_address(site):
    sweep = "recsweep tune --set models=popularity --seeds 1 --out here"
    assert "(this machine): 2 nodes" in site.head.run(f"bash -ic '{sweep}'")
    address = f"{site.head.address}:6379"
    output = site.worker.run(f"RAY_ADDRESS={address} .recsweep/bin/{sweep}")
    assert f"Running on the Ray cluster at {address}" in output
    on_head, on_worker = (
        pd.read_parquet(node.home / "here" / "results.parquet") for node in (site.head, site.worker)
    )
    pd.testing.assert_frame_equal(on_head, on_worker)


def test_cancelling_one_sweep_and_closing_the_laptop_leave_another_running(site):
    for directory, end in (("kept", signal.SIGKILL), ("cancelled", signal.SIGINT)):
        watcher = site.start(f"{TUNE} slow.yaml --cpus 2 --out {directory}")
        wait_until(lambda: site.count_saved(directory) == 4 or watcher.poll() is not None)  # noqa: B023
        os.killpg(watcher.pid, end)
        watcher.wait()
    wait_until(lambda: "--cancel --out cancelled" in site.output, 60)
    assert len(site.list_jobs()) == 2
    assert "Cancelled" in site.run(f"{TUNE} slow.yaml --out cancelled --cancel")
    assert len(open_sweep(site.project / "cancelled").trials) == 4
    assert len(site.list_jobs()) == 1

    site.clear_marks()
    for node in (site.head, site.worker):
        (node.tmp / "go-on").touch()
    wait_until(lambda: (site.list_jobs()[0] / "ending").exists())
    site.run(f"{TUNE} slow.yaml --cpus 2 --out kept")
    assert site.read_results("kept").query("status == 'ok'")["seed"].nunique() == 10
    assert [sum(site.count_marks(f"seed{n}").values()) for n in range(10)] == [0] * 6 + [1] * 4


def test_nothing_is_lost_when_the_worker_dies(site):
    site.clear_marks()
    watcher = site.start(f"{TUNE} slow.yaml --out bereaved")
    wait_until(lambda: any(site.count_marks(f"seed{seed}")["worker"] for seed in range(4, 10)))
    assert site.worker.count_unroutable() == 0
    site.worker.kill()
    (site.head.tmp / "go-on").touch()
    assert watcher.wait(300) == 0, site.output
    pd.testing.assert_frame_equal(site.read_results("bereaved"), site.read_results("kept"))


def test_the_aws_file_passes_rays_validation_offline(site):
    shutil.copy(CHECKOUT / "cluster-aws.yaml", site.project)
    (site.project / "validate.py").write_text(VALIDATE)
    complete = site.run(".venv/bin/python validate.py").splitlines()[-1]
    assert "ray-wheels" not in complete and "0.0.0.0" not in complete
    sizes = [
        (node["CPU"], node.get("GPU", 0)) for node in list_autoscaled_nodes(json.loads(complete))
    ]
    assert sizes == [(0, 0), *[(8, 1)] * 8]


def test_no_host_aimed_at_an_outside_address(site):
    assert (site.laptop.count_unroutable(), site.head.count_unroutable()) == (0, 0)
    site.laptop.run(f"echo >/dev/udp/{UNROUTABLE_ADDRESS}/9", 1)
    assert site.laptop.count_unroutable() == 1, "the counter misses what it is there to catch"


def test_a_silent_cluster_is_an_error_and_one_taken_down_is_not(site):
    site.head.run("ip link set eth0 down")
    assert "No answer from the cluster recsweep" in site.run(f"{TUNE} slow.yaml --dry-run", 2)
    assert "cluster" not in site.run(f"{TUNE} slow.yaml --dry-run --local")
    site.head.run("ip link set eth0 up")
    site.run(f"{RAY} down --yes cluster.yaml")
    assert "gcs_server" not in site.head.run("cat /proc/[0-9]*/comm")
    assert "cluster" not in site.run(f"{TUNE} slow.yaml --dry-run")
