"""Hosts with their own network, processes, home, /tmp and /dev/shm, on a switch with no uplink."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
ADDRESSES = {"laptop": "10.77.0.1", "head": "10.77.0.2", "worker": "10.77.0.3"}
UNROUTABLE_ADDRESS = "10.78.0.1"
"""The switch's own address, to which no host has a route."""
# A host sees neither the checkout nor its install. It installs from a copy of the packages.
ENVIRONMENT = {
    "PATH": "/mnt/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "PIP_CONFIG_FILE": os.devnull,
    "PIP_NO_INDEX": "1",
    "PIP_FIND_LINKS": "/mnt/wheels",
    "UV_OFFLINE": "1",
    "UV_CACHE_DIR": "/mnt/cache",
    "UV_LINK_MODE": "symlink",
    "UV_COMPILE_BYTECODE": "0",
}
PID_NAMESPACE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
"""Runs a command in a PID namespace, so that its descendants exit with it."""
SSHD_CONFIG = f"""
HostKey /mnt/host_key
PermitRootLogin prohibit-password
StrictModes no
UsePAM no
LogLevel ERROR
SetEnv {" ".join(f"{name}={value}" for name, value in ENVIRONMENT.items())}
"""


def run(*command):
    subprocess.run(list(map(str, command)), check=True)


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out after {seconds} s"
        time.sleep(0.5)
    return result


def require_no_network():
    interfaces = subprocess.check_output(["ip", "-o", "link", "show", "up"], text=True)
    assert not interfaces, "this must run in an empty network namespace: use run.sh"


@contextmanager
def create_isolated_host():
    """Enable loopback as the only network, and yield variables for a temporary home directory."""
    require_no_network()
    run("ip", "link", "set", "lo", "up")
    try:
        with tempfile.TemporaryDirectory(prefix="") as home:
            directories = dict.fromkeys(["HOME", "TMPDIR", "RAY_TMPDIR"], home)
            path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
            yield directories | {"PATH": path, "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    finally:
        run("ip", "link", "set", "lo", "down")


def find_other_python():
    """The newest installed interpreter of another version than the project's."""
    options = ["--system", "--no-project", "--resolve-links"]
    command = [CHECKOUT / "platform/uv.sh", "python", "find", *options]
    for request in (">=3.15", ">=3.9,<3.14"):
        result = subprocess.run([*command, request], capture_output=True, text=True)
        if not result.returncode:
            return result.stdout.strip()
    raise AssertionError("The test hosts need a python3 of another version than 3.14.")


def prepare_site(site):
    require_no_network()
    run("ip", "link", "add", "switch", "up", "type", "bridge")
    run("ip", "addr", "add", f"{UNROUTABLE_ADDRESS}/32", "dev", "switch")
    for key in ("host_key", "user_key"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", site / key)
    (site / "sshd_config").write_text(SSHD_CONFIG)
    others = [line for line in Path("/etc/passwd").read_text().splitlines() if line[:5] != "root:"]
    (site / "passwd").write_text("\n".join(["root:*:0:0::/mnt/home:/bin/bash", *others, ""]))
    (site / "bin").mkdir()
    (site / "bin" / "python3").symlink_to(find_other_python())
    (site / "bin" / "python3.14").symlink_to(Path(sys.executable).resolve())
    names = {"localhost": "127.0.0.1"} | ADDRESSES
    (site / "hosts").write_text("".join(f"{address} {name}\n" for name, address in names.items()))


class Host:
    def __init__(self, name, site):
        self.name, self.address, self._site = name, ADDRESSES[name], site
        self.home, self.tmp = site / name / "home", site / name / "tmp"
        (self.home / ".ssh").mkdir(parents=True)
        self.tmp.mkdir()
        (self.home / ".bashrc").write_text(f"PATH={ENVIRONMENT['PATH']}\n")
        (self.home / ".hushlogin").touch()
        shutil.copy(site / "user_key.pub", self.home / ".ssh" / "authorized_keys")
        self.launch()

    def launch(self):
        namespaces = ["--net", "--pid", "--uts", "--ipc", "--fork", "--kill-child", "--mount-proc"]
        script = CHECKOUT / "tests" / "cluster" / "host.sh"
        arguments = [self.name, self._site, os.environ["UV_CACHE_DIR"], CHECKOUT]
        self._process = subprocess.Popen(
            ["unshare", *namespaces, "bash", script, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self._process.stdout.readline() == "ready\n"
        pid = self._process.pid
        self._pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        self._veth = f"veth{pid}"
        run("ip", "link", "add", self._veth, "type", "veth", "peer", "eth0", "netns", self._pid)
        run("ip", "link", "set", self._veth, "master", "switch", "up")
        self.run(f"ip link set lo up; ip addr add {self.address}/24 dev eth0; ip link set eth0 up")
        print(file=self._process.stdin, flush=True)

    def start(self, command, output):
        enter = ["nsenter", "--target", str(self._pid), "--net", "--pid", "--uts", "--ipc", "-m"]
        return subprocess.Popen(
            [*enter, "bash", "-c", f"cd; {command}"],
            env=ENVIRONMENT | {"HOME": "/mnt/home", "LANG": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, command, status=0):
        """Return the output of `command`, which must exit with `status`."""
        process = self.start(command, subprocess.PIPE)
        output = process.communicate(timeout=900)[0]
        assert process.returncode == status, output
        return output

    def count_unroutable(self):
        """Return how many of this host's packets had no route, being addressed off the switch."""
        names, values = (line.split() for line in self.run("grep ^Ip: /proc/net/snmp").splitlines())
        return int(values[names.index("OutNoRoutes")])

    def kill(self):
        """Drop the link and then kill the host, so that its peers are not notified."""
        if self._process.poll() is None:
            run("ip", "link", "set", self._veth, "down")
            self._process.kill()
            self._process.communicate()
