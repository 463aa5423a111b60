"""The head of a cluster that `ray up` made. It runs the sweep, and this process only polls."""

import hashlib
import json
import pickle
import secrets
import subprocess
import tempfile
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self, cast

from recsweep.cluster.base import Cluster, OnProgress
from recsweep.cluster.launched import Config, make_ssh_command
from recsweep.cluster.paths import CODE, JOB_FILE, PYTHON
from recsweep.cluster.request import PREFIX, Request, make_request
from recsweep.cluster.shipping import make_archive, read_package_files
from recsweep.cluster.workers import wrap_with_notes
from recsweep.core.errors import InputError
from recsweep.files import write_atomically
from recsweep.sweep.execution.resources import ClusterInfo
from recsweep.sweep.plan import Plan
from recsweep.sweep.search.schedule import Progress, Schedule
from recsweep.sweep.storage.database import Database
from recsweep.sweep.storage.directory import DATABASE, LOG

# Each version of the code has a directory of its own, which is created atomically.
UNPACK = (
    "mkdir -p {code} && new=$(mktemp -d {code}/.new-XXXXXX) && tar -x -m --no-same-owner -C $new"
    " && {{ mv -T $new {directory} 2>/dev/null || rm -r $new; }}"
)


class Head(Cluster):
    def __init__(self, config: Config, shell: list[str], host: str) -> None:
        """`shell` is the argv prefix that runs a command line on the head."""
        self._id, self._shell = config["cluster_name"], shell
        self._node_count = 1 + len(config["provider"].get("worker_ips", ()))
        self.name = f"the cluster {self._id} ({host})"

    @classmethod
    def from_ssh(cls, config: Config, host: str) -> Self:
        return cls(config, make_ssh_command(config, host), host)

    def query_resources(self) -> ClusterInfo:
        unpack = UNPACK.format(code=CODE, directory=self._code_directory)
        [response] = self._run_command(
            f"{unpack} && {self._make_agent_command('look')}", self._code
        )
        return ClusterInfo(*response["survey"])

    def describe(self) -> str:
        absent = self._node_count - len(self.info.nodes)
        return super().describe() + (f"; {absent} more yet to join" if absent > 0 else "")

    def run(self, plan: Plan, schedule: Schedule, directory: Path, show: OnProgress) -> None:
        if (job := self._read_job_id(directory)) is None:
            if schedule.finished:
                return
            job = secrets.token_hex(8)
            job_info = json.dumps({"cluster": self._id, "job": job})
            write_atomically(directory / JOB_FILE, job_info, private=True)
        request = make_request(plan, schedule.database)
        result = self._follow_job("run", job, directory, wrap_with_notes(show), request)
        plan.skip_notes.extend(note for note in result["notes"] if note not in plan.get_notes())
        if result["error"]:
            raise InputError(result["error"])

    def cancel(self, directory: Path) -> None:
        """End the directory's sweep, and fetch the trials that it had finished."""
        if (job := self._read_job_id(directory)) is None:
            raise InputError(f"No sweep in {directory} is running on {self.name}.")
        self.query_resources()
        self._follow_job("cancel", job, directory, lambda progress: None, None)

    def _read_job_id(self, directory: Path) -> str | None:
        with suppress(FileNotFoundError):
            job_info = json.loads((directory / JOB_FILE).read_bytes())
            if job_info["cluster"] == self._id and job_info["job"].isalnum():
                return str(job_info["job"])
        return None

    def _follow_job(
        self, action: str, job: str, directory: Path, show: OnProgress, request: Request | None
    ) -> dict[str, Any]:
        """Save trials as they end, so that losing the head loses only those still running."""
        messages = self._run_command(
            self._make_agent_command(action, job), pickle.dumps(request, 5)
        )
        with closing(Database(directory / DATABASE)) as database, closing(messages):
            for message in messages:
                if "rows" in message:
                    database.merge(message["rows"])
                if message.get("progress"):
                    show(Progress(*message["progress"]))
                if "ending" in message:
                    with (directory / LOG).open("a", encoding="utf-8") as log:
                        log.write(message["log"])
                    result: dict[str, Any] = message["ending"]
        list(self._run_command(self._make_agent_command("remove", job), b""))
        (directory / JOB_FILE).unlink(missing_ok=True)
        return result

    @cached_property
    def _code(self) -> bytes:
        return make_archive(read_package_files())

    @property
    def _code_directory(self) -> Path:
        return CODE / hashlib.sha256(self._code).hexdigest()[:16]

    def _make_agent_command(self, *arguments: str) -> str:
        path = f'{self._code_directory}"${{PYTHONPATH:+:$PYTHONPATH}}"'
        return f"PYTHONPATH={path} {PYTHON} -P -m recsweep.cluster.agent {' '.join(arguments)}"

    def _run_command(self, command: str, stdin: bytes) -> Generator[dict[str, Any], None, None]:
        with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as stderr:
            source.write(stdin)
            source.seek(0)
            with subprocess.Popen(
                [*self._shell, command], stdin=source, stdout=subprocess.PIPE, stderr=stderr
            ) as process:
                try:
                    yield from _parse_messages(cast(IO[bytes], process.stdout))
                    process.wait()
                finally:
                    process.kill()
            if process.returncode:
                stderr.seek(0)
                tail = stderr.read().decode(errors="replace").strip().splitlines()
                raise InputError(
                    f"No answer from {self.name}: {tail[-1] if tail else 'the connection ended'}\n"
                    "A sweep that is running there goes on, and the same command reattaches. "
                    "`ray up` restarts the cluster, `ray down` gives it up, and --local runs the "
                    "sweep on this machine."
                )


def _parse_messages(lines: IO[bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        # A login script may print too, and a broken connection cuts a line short.
        if line.startswith(PREFIX.encode()) and line.endswith(b"\n"):
            yield json.loads(line[len(PREFIX) :])
