"""Each test starts Ray in namespaces of its own, where it can reach and outlive nothing."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

NAMESPACES = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]
NAMESPACES += ["--mount-proc"]
# An address and a route that lead nowhere, so that Ray has an interface to prefer to loopback.
NETWORK = "ip link set lo up && ip addr add 192.0.2.1/24 dev lo && ip route add default dev lo"
TRACE = "strace -f --seccomp-bpf -qq -e trace=bind,connect,sendto,sendmsg,sendmmsg -e signal=none"
DRIVER = """
import faulthandler, logging, os, signal, socket, sys, time
from pathlib import Path
import ray  # first, so that it has read its environment before recsweep could change it
from recsweep.runtime.local import local_ray

def state():
    logger = logging.getLogger("ray")
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    logs = list(logger.handlers), logger.level, logger.propagate, list(logging.root.handlers)
    return dict(os.environ), handlers, logs, faulthandler.is_enabled(), sys.stdout, sys.stderr

def look_around():
    print("from a worker", flush=True)
    assert os.environ["RAY_AUTH_MODE"] == "token"  # whatever the caller has for its other Rays
    return str(Path.home()), os.nice(0), os.environ["RAY_AUTH_TOKEN"]

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
logging.getLogger("ray").setLevel(logging.DEBUG)
before, tokens = state(), set()
for call in range(2 if sys.argv[1] == "none" else 1):
    with local_ray(cpus=1, log=Path("ray.log")):
        with local_ray():
            home, nice, token = ray.get(ray.remote(look_around).remote())
        assert (home, nice) == (os.environ["HOME"], os.nice(0))
        assert ray.is_initialized() and dict(os.environ) == before[0]
        tokens.add(token)
        if call == 0:
            print("running", flush=True)
        if sys.argv[1] != "none":
            os.kill(os.getpid(), getattr(signal, sys.argv[1]))
            time.sleep(60)
        while call == 1 and "A worker died" not in Path("ray.log").read_text():
            ray.wait([ray.remote(max_retries=0)(lambda: os._exit(1)).remote()])
    assert not ray.is_initialized() and state() == before
assert len(tokens) == 2
# One socket that is not on loopback, to show that the trace would catch it.
socket.socket(type=socket.SOCK_DGRAM).connect(("192.0.2.1", 9))
"""
SURVIVORS = """
import os, sys, time, psutil
def others():
    return [p.info for p in psutil.process_iter(["pid", "name", "status"])
            if p.pid not in (1, os.getpid()) and p.info["status"] != "zombie"]
deadline = time.time() + float(sys.argv[1])
while others() and time.time() < deadline:
    time.sleep(0.3)
print("survivors:", others())
"""


def can_isolate():
    if not all(map(shutil.which, ["unshare", "strace", "ip"])):
        return False
    probe = [*NAMESPACES, "sh", "-c", f"{NETWORK} && {TRACE} true"]
    return subprocess.run(probe, capture_output=True).returncode == 0


pytestmark = pytest.mark.skipif(not can_isolate(), reason="needs unshare, strace and ip")


@pytest.fixture
def run_driver(tmp_path, tmp_path_factory):

    def run(ending, grace):
        (tmp_path / "driver.py").write_text(DRIVER)
        (tmp_path / "survivors.py").write_text(SURVIVORS)
        home = tmp_path_factory.mktemp("home")
        trace = f"{TRACE} -o trace" if ending == "none" else ""
        python = sys.executable
        script = f"{NETWORK}; {trace} {python} driver.py {ending}; {python} survivors.py {grace}; :"
        with tempfile.TemporaryDirectory(prefix="", dir="/tmp") as temp:
            plain = {key: value for key, value in os.environ.items() if "RAY" not in key}
            done = subprocess.run(
                [*NAMESPACES, "sh", "-c", script],
                cwd=tmp_path,
                env=plain | {"HOME": str(home), "TMPDIR": temp, "RAY_AUTH_MODE": "disabled"},
                capture_output=True,
                text=True,
                timeout=300,
            )
            assert done.stdout == "running\nsurvivors: []\n", done.stderr
            assert [*Path(temp).iterdir(), *home.iterdir()] == []
        return done

    return run


def test_ray_stays_on_loopback_and_leaves_nothing(run_driver, tmp_path):
    assert run_driver("none", grace=0).stderr == ""
    trace = (tmp_path / "trace").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace))
    assert addresses - {"127.0.0.1", "::1", "::ffff:127.0.0.1"} == {"192.0.2.1"}
    assert trace.count('"192.0.2.1"') == 1
    assert "htons(53)" not in trace
    assert (tmp_path / "ray.log").read_text().count("from a worker") == 2


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "grace"), [("SIGINT", 0), ("SIGKILL", 60)])
def test_nothing_outlives_an_interrupted_driver(run_driver, ending, grace):
    run_driver(ending, grace)
